#include "embedding/index_checks.h"

#include "base/check.h"
#include "kernel/target.h"

namespace briskgemm {

void check_indices(const char* where, Integers indices, i64 count, i64 limit) {
  if (simd_ops<IndexCheckOps>().all_below(indices, count, limit)) return;
  for (i64 i = 0; i < count; ++i) {
    const i64 index = integer_at(indices, i);
    if (index < 0) fail(where, ": indices[", i, "] is ", index, ", but must be at least 0");
    if (index >= limit) {
      fail(where, ": indices[", i, "] is ", index, ", but the table has ", limit, " rows");
    }
  }
}

void check_offsets(const char* where, Integers offsets, i64 bag_count) {
  if (integer_at(offsets, 0) != 0) {
    fail(where, ": offsets[0] is ", integer_at(offsets, 0), ", but must be 0");
  }
  if (simd_ops<IndexCheckOps>().never_fall(offsets, bag_count + 1)) return;
  for (i64 i = 1; i <= bag_count; ++i) {
    if (integer_at(offsets, i) < integer_at(offsets, i - 1)) {
      fail(where, ": offsets[", i, "] is ", integer_at(offsets, i), ", which is less than the ",
           integer_at(offsets, i - 1), " before it");
    }
  }
}

}  // namespace briskgemm
