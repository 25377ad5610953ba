#include <algorithm>

#include "base/check.h"
#include "base/numbers.h"
#include "embedding/index_checks.h"
#include "fbgemm/FbgemmEmbedding.h"

namespace briskgemm {
namespace {

constexpr const char* kRemap = "compressed_indices_remap";

// Whether an entry is kept is a coin toss to the branch predictor. So every entry is written, and
// the next one overwrites it if it is to be dropped.
template <bool kHasWeights, class Index>
void remap(i64 bag_count, const Index* indices, const float* weights, const Index* offsets,
           const i32* mapping, Index* out_indices, float* out_weights, Index* out_offsets) {
  // Nothing would overwrite the dropped entries at the very end, so they are left out.
  i64 last_kept = i64{offsets[bag_count]} - 1;
  while (last_kept >= 0 && mapping[indices[last_kept]] == -1) --last_kept;

  i64 position = 0;
  i64 kept = 0;
  out_offsets[0] = 0;
  for (i64 bag = 1; bag <= bag_count; ++bag) {
    for (const i64 end = std::min<i64>(offsets[bag], last_kept + 1); position < end; ++position) {
      const i32 row = mapping[indices[position]];
      out_indices[kept] = row;
      if constexpr (kHasWeights) out_weights[kept] = weights[position];
      kept += static_cast<i64>(row != -1);
    }
    out_offsets[bag] = static_cast<Index>(kept);
  }
}

}  // namespace
}  // namespace briskgemm

namespace fbgemm {
inline namespace brisk {

template <typename IndexType>
void compressed_indices_remap(std::int32_t offsets_numel, const IndexType* indices,
                              const std::int32_t* compressed_indices_mapping,
                              const IndexType* offsets, const float* weights,
                              IndexType* out_indices, IndexType* out_offsets, float* out_weights) {
  using briskgemm::check_not_null;
  using briskgemm::Integers;
  using briskgemm::kRemap;
  briskgemm::check_at_least(kRemap, "offsets_numel", offsets_numel, 0);
  if (offsets_numel == 0) return;
  check_not_null(kRemap, "offsets", offsets);
  check_not_null(kRemap, "out_offsets", out_offsets);
  const std::int64_t bag_count = offsets_numel - 1;
  briskgemm::check_offsets(kRemap, Integers(offsets), bag_count);
  if (offsets[bag_count] > 0) {
    check_not_null(kRemap, "indices", indices);
    check_not_null(kRemap, "compressed_indices_mapping", compressed_indices_mapping);
    check_not_null(kRemap, "out_indices", out_indices);
    if (weights != nullptr) check_not_null(kRemap, "out_weights", out_weights);
    briskgemm::check_indices(kRemap, Integers(indices), offsets[bag_count], INT64_MAX);
  }
  const auto remap =
      weights != nullptr ? briskgemm::remap<true, IndexType> : briskgemm::remap<false, IndexType>;
  remap(bag_count, indices, weights, offsets, compressed_indices_mapping, out_indices, out_weights,
        out_offsets);
}

template void compressed_indices_remap(std::int32_t, const std::int32_t*, const std::int32_t*,
                                       const std::int32_t*, const float*, std::int32_t*,
                                       std::int32_t*, float*);
template void compressed_indices_remap(std::int32_t, const std::int64_t*, const std::int32_t*,
                                       const std::int64_t*, const float*, std::int64_t*,
                                       std::int64_t*, float*);

}  // namespace brisk
}  // namespace fbgemm
