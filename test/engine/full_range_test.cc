// Bytes that are too large for Dot::kPairs. On the AVX2 target they are folded or crossed.
#include <gtest/gtest.h>
#include <vector>

#include "briskgemm/stored_weights.h"
#include "engine/plan.h"
#include "support/conv_trial.h"
#include "support/each_target.h"
#include "support/int8_trial.h"
#include "support/layer_trial.h"

namespace briskgemm::test {
namespace {

using FullRange = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(FullRange);

TEST_P(FullRange, EveryEndOfARow) {
  Random random;
  for (int k = 32; k < 100; ++k) {
    const int m = random.between(1, 14);
    const int n = 256 / m + random.between(17, 80);
    const GemmCase gemm = with_random_options({m, n, k, random.pick({1, 1, 2})}, random);
    ASSERT_TRUE(is_right(int8_trial(gemm), {.count = random.pick({1, 1, 3})}));
  }
}

// The last columns read the bytes themselves, after the others have read their folded copy.
TEST_P(FullRange, LastColumnsAlongTheDepth) {
  Random random;
  for (const int n : {17, 34, 51, 68}) {
    GemmCase gemm = with_random_options({20, n, 128 + n}, random);
    gemm.adopts_b = false;
    ASSERT_TRUE(is_right(int8_trial(gemm)));
  }
}

// Each lane gets every pair of these activations with every pair of these weights. Two zeros and
// two weights of 127 fold to -32768, the least that 16 bits hold.
TEST_P(FullRange, EveryPairOfExtremes) {
  static constexpr int kActivations[] = {0, 1, 127, 128, 129, 255};
  static constexpr int kWeights[] = {-128, -127, -1, 0, 1, 127};
  const auto member_of_pair = [](int pair, int depth) {
    return depth % 2 == 0 ? pair / 6 : pair % 6;
  };
  for (const int m : {1, 2, 3, 36}) {
    GemmCase gemm{.m = m, .n = 36, .k = 4 * 72, .stage = {.kind = Stage::kMemCopy}};
    gemm.a = [&](int row, int depth) {
      return kActivations[member_of_pair((row + depth / 8) % 36, depth)];
    };
    gemm.b = [&](int depth, int column) { return kWeights[member_of_pair(column, depth)]; };
    ASSERT_TRUE(is_right(int8_trial(gemm)));
  }
}

TEST_P(FullRange, TheLargestExcess) {
  // Crossing takes up to 8,192 of the depth at once, and folding all of it.
  for (const auto [m, k] : {std::array{33, 8192}, {33, 8300}, {3, detail::kMaxDepth}}) {
    for (int variant = 0; variant < 4; ++variant) {
      const int weight = variant % 2 == 0 ? -128 : 127;
      GemmCase gemm{.m = m, .n = 35, .k = k, .stage = {.kind = Stage::kFloat}};
      gemm.adopts_b = variant >= 2;
      gemm.a = [](int row, int) { return row == 1 ? 0 : 255; };
      gemm.b = [&](int depth, int column) { return column == 2 && depth % 2 ? ~weight : weight; };
      ASSERT_TRUE(is_right(int8_trial(gemm)));
    }
  }
}

// Adopted weights have no column excess, so any CPU crosses them.
TEST_P(FullRange, ManyRows) {
  Random random;
  for (int round = 0; round < 24; ++round) {
    GemmCase gemm = with_random_options(
        {32 + round, random.between(33, 90), random.between(129, 170), 1 + round % 3 / 2}, random);
    gemm.adopts_b = round % 2 == 0;
    ASSERT_TRUE(is_right(int8_trial(gemm)));
  }
}

TEST_P(FullRange, ConvolutionsOfOneTap) {
  Random random;
  for (int round = 0; round < 24; ++round) {
    const Axis axis{.input = random.between(1, 9),
                    .kernel = 1,
                    .stride = random.between(1, 2),
                    .pad_before = random.between(0, 1)};
    ConvCase conv{
        random.between(1, 2), random.between(32, 90), random.between(17, 70), 1, {axis, axis}};
    conv.transposed = round % 4 == 3 && axis.pad_before == 0;
    ASSERT_TRUE(is_right(conv_trial(conv))) << "round " << round;
    ASSERT_TRUE(is_right(static_trial(conv, {.zero_points = round % 2 == 0}))) << "round " << round;
  }
}

class FoldingPlan : public testing::Test {
 protected:
  using Packed = fbgemm::PackBMatrix<i8>;
  static constexpr int kSide = 256;

  void SetUp() override {
    if (!cpu_supports(Target::kAvx2)) GTEST_SKIP() << "this CPU lacks AVX2";
    force_target(Target::kAvx2);
  }
  void TearDown() override { force_target(std::nullopt); }

  static Packed pack(i8 weight) {
    const std::vector<i8> weights(kSide * kSide, weight);
    return {kPlain, kSide, kSide, weights.data(), kSide};
  }
};

TEST_F(FoldingPlan, WeightsKeepTheirExcessOnlyWhereItServes) {
  const Packed packed = pack(100);
  ASSERT_NE(packed.weights().column_excess, nullptr);
  EXPECT_EQ(packed.weights().column_excess[kSide - 1], -128 * 100 * kSide);
  EXPECT_EQ(pack(64).weights().column_excess, nullptr);

  const int bytes = Packed::packedBufferSize(kSide, kSide);
  EXPECT_NE(adopt_packed_b(packed.getBuf(), bytes, kSide, kSide)->weights().column_excess, nullptr);
  const Packed unread(kPlain, kSide, kSide, nullptr, kSide, packed.getBuf());
  EXPECT_EQ(unread.weights().column_excess, nullptr);

  force_target(Target::kPortable);
  EXPECT_EQ(pack(100).weights().column_excess, nullptr);
}

TEST_F(FoldingPlan, FewRowsAreFoldedAndNotWidened) {
  const Packed packed = pack(100);
  const Activations a{.rows = 8, .columns = kSide, .ld = kSide};
  const detail::Epilogue epilogue;
  const Destination to{.epilogue = &epilogue, .c = this};
  const ProductPlan plan = plan_product({a, view_weights(packed.weights()), to}, a.rows, kSide,
                                        {Target::kAvx2, cache_sizes()});
  EXPECT_EQ(plan.widened_pitch, 0);

  BlockShape block{.key = {}, .rows = a.rows, .columns = kSide, .run_depth = kSide};
  block.key.access = AccessKey{.target = Target::kAvx2, .dot = plan.dots.last()};
  const auto first_dot = [&] {
    return plan_tiles(backend_of(Target::kAvx2), block).launches[0].key.access.dot;
  };
  EXPECT_EQ(first_dot(), Dot::kWiden);
  block.has_column_excess = true;
  EXPECT_EQ(first_dot(), Dot::kFolded);
}

}  // namespace
}  // namespace briskgemm::test
