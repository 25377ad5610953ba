#include "embedding/bags.h"

#include <algorithm>

#include "embedding/plain_bags.h"
#include "embedding/row_copy.h"
#include "embedding/row_loop.h"
#include "kernel/target.h"
#include "os/cache_sizes.h"
#include "simd/float_environment.h"

namespace briskgemm {
namespace {

// The passes over wide rows take turns after about this many rows, so that the cache lines that
// they share are still near.
constexpr i64 kRowsPerGroup = 256;

// What a table may count on keeping of a last-level cache, which other cores share.
constexpr i64 kLikelyL3Bytes = 16 << 20;

TableReach reach_of(const Bags& bags) {
  i64 bytes = 0;
  if (__builtin_mul_overflow(bags.likely_rows, bags.row_stride_bytes, &bytes))
    return TableReach::kMemory;
  const CacheSizes caches = cache_sizes();
  if (bytes <= caches.l1_bytes / 2) return TableReach::kL1;
  if (bytes <= caches.l2_bytes) return TableReach::kL2;
  // Older cores, which have a smaller L2, keep too few loads under way to gain from looking further
  // ahead: on Zen 1, rows from memory would take up to 1.5x as long.
  if (caches.l2_bytes < 1 << 20) return TableReach::kL3;
  return bytes <= kLikelyL3Bytes ? TableReach::kL3 : TableReach::kMemory;
}

// Every pass stops at the same bad bag, and so completes the bags before it.
bool sum_in_passes(const Bags& bags, const RowLoop& loop, BagPass pass) {
  const i64 mean_length = std::max<i64>(bags.index_count / std::max<i64>(bags.bag_count, 1), 1);
  const i64 bags_per_group = std::max<i64>(kRowsPerGroup / mean_length, 1);
  // The last pass is moved back to end with the row, and so may overlap the one before it.
  const i64 last_first_vector = ceil_div(bags.row.dim, loop.lanes) - loop.pass_vectors;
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

bool sum_plain_bags(const Bags& bags) {
  const RowLoop loop = simd_ops<RowLoopOps>().loop_for(bags);
  const BagPass pass = {.first_bag = 0,
                        .end_bag = bags.bag_count,
                        .first_position = 0,
                        .first_vector = 0,
                        .reach = reach_of(bags)};
  if (bags.row.dim > i64{loop.pass_vectors} * loop.lanes) return sum_in_passes(bags, loop, pass);
  return loop.run(bags, pass) == bags.index_count;
}

}  // namespace

bool sum_bags(const Bags& bags) {
  const DefaultFloatEnvironment environment;
  return are_plain(bags) ? sum_plain_bags(bags) : sum_as_plain_bags(bags, sum_plain_bags);
}

bool copy_rows(const Bags& bags, i64 bytes) {
  return simd_ops<RowCopyOps>().copy(bags, bytes, reach_of(bags) > TableReach::kL2);
}

}  // namespace briskgemm
