// Embedding tables give the same bits whatever rounding or flushing the caller has set.
#include <gtest/gtest.h>
#include <cfenv>
#include <vector>

#include "briskgemm/embedding_bag.h"
#include "fbgemm/Fbgemm.h"
#include "support/each_target.h"
#include "support/float_modes.h"
#include "support/row_model.h"

namespace briskgemm::test {
namespace {

using EmbeddingEnvironment = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(EmbeddingEnvironment);

constexpr int kRows = 3;
constexpr int kDim = 20;

// The bytes of every entry point's result. This does no arithmetic of its own.
Bytes all_results(const std::vector<float>& values) {
  const std::vector<i32> indices = {0, 1, 2};
  const std::vector<i32> offsets = {0, 3};
  Bytes results;
  const auto keep = [&](const auto& array) {
    const auto* bytes = reinterpret_cast<const u8*>(array.data());
    results.insert(results.end(), bytes, bytes + array.size() * sizeof array[0]);
  };
  std::vector<float> floats(kDim);
  for (const RowType type : kRowTypes) {
    const EmbeddingBag table({kRows, kDim, type, Pooling::kMean}, values);
    table.run(indices, offsets, floats);
    keep(table.rows());
    keep(floats);
  }
  fbgemm::GenerateEmbeddingSpMDM<float, i32>(kDim, false, true)(
      1, 3, kRows, values.data(), indices.data(), offsets.data(), nullptr, floats.data());
  keep(floats);
  Bytes row(kDim + 8);
  fbgemm::FloatOrHalfToFused8BitRowwiseQuantizedSBFloat(values.data(), 1, kDim, row.data());
  fbgemm::Fused8BitRowwiseQuantizedSBFloatToFloatOrHalf(row.data(), 1, kDim + 8, floats.data());
  keep(row);
  keep(floats);
  return results;
}

TEST_P(EmbeddingEnvironment, ChangesNoResultAndIsKept) {
  Random random;
  for (const float reach : {1.0F, 1e-38F}) {
    const std::vector<float> values = random.values<float>(kRows * kDim, -reach, reach);
    const Bytes expected = all_results(values);
    for (const int rounding : {FE_TONEAREST, FE_UPWARD, FE_TOWARDZERO}) {
      Bytes actual;
      run_with_rounding(rounding, [&] { actual = all_results(values); });
      EXPECT_EQ(actual, expected) << "reach " << reach << ", rounding " << rounding;
    }
  }
}

}  // namespace
}  // namespace briskgemm::test
