#include "embedding/bags.h"

#include <algorithm>
#include <cstring>

#include "embedding/row_loop.h"
#include "kernel/target.h"
#include "os/cache_sizes.h"
#include "simd/float_environment.h"

namespace briskgemm {
namespace {

// The passes over wide rows take turns after about this many rows, so that the cache lines that
// they share are still near.
constexpr i64 kRowsPerGroup = 256;

// How many indices before its turn copy_rows() prefetches a row.
constexpr i64 kCopiesAhead = 32;

TableReach reach_of(const Bags& bags) {
  i64 bytes = 0;
  if (__builtin_mul_overflow(bags.index_limit, bags.row_stride_bytes, &bytes))
    return TableReach::kFarther;
  const CacheSizes caches = cache_sizes();
  if (bytes <= caches.l1_bytes / 2) return TableReach::kL1;
  return bytes <= caches.l2_bytes ? TableReach::kL2 : TableReach::kFarther;
}

// Every pass stops at the same bad bag, and so completes the bags before it.
bool sum_in_passes(const Bags& bags, const RowLoop& loop, Pass pass) {
  const i64 mean_length = bags.index_count / std::max<i64>(bags.bag_count, 1);
  const i64 bags_per_group = std::max<i64>(kRowsPerGroup / std::max<i64>(mean_length, 1), 1);
  // The last pass is moved back to end with the row, and so may overlap the one before it.
  const i64 last_first_vector = loop.row_vectors - loop.pass_vectors;
  for (; pass.first_bag < bags.bag_count; pass.first_bag = pass.end_bag) {
    pass.end_bag = std::min(pass.first_bag + bags_per_group, bags.bag_count);
    for (i64 vector = 0; vector < last_first_vector; vector += loop.pass_vectors) {
      pass.first_vector = vector;
      loop.run(bags, pass);
    }
    pass.first_vector = last_first_vector;
    pass.first_position = loop.run(bags, pass);
    if (pass.first_position < 0) return false;
  }
  return pass.first_position == bags.index_count;
}

}  // namespace

bool sum_bags(const Bags& bags) {
  const DefaultFloatEnvironment environment;
  const RowLoop loop = simd_ops<RowLoopOps>().loop_for(bags);
  const Pass pass = {.first_bag = 0,
                     .end_bag = bags.bag_count,
                     .first_position = 0,
                     .first_vector = 0,
                     .reach = reach_of(bags)};
  if (loop.pass_vectors < loop.row_vectors) return sum_in_passes(bags, loop, pass);
  return loop.run(bags, pass) == bags.index_count;
}

bool copy_rows(const Bags& bags, i64 bytes) {
  const auto is_good = [&](i64 index) { return index >= 0 && index < bags.index_limit; };
  for (i64 i = 0; i < bags.bag_count; ++i) {
    const i64 index = integer_at(bags.indices, i);
    if (!is_good(index)) return false;
    if (bytes == 0) continue;
    const i64 later = integer_at(bags.indices, std::min(i + kCopiesAhead, bags.bag_count - 1));
    if (is_good(later)) {
      // The hardware follows a long row by itself.
      __builtin_prefetch(bags.table + later * bags.row_stride_bytes);
      __builtin_prefetch(bags.table + later * bags.row_stride_bytes + bytes / 2);
      __builtin_prefetch(bags.table + later * bags.row_stride_bytes + bytes - 1);
    }
    std::memcpy(bags.output + i * bags.output_stride_bytes,
                bags.table + index * bags.row_stride_bytes, bytes);
  }
  return true;
}

}  // namespace briskgemm
