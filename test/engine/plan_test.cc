// The planners' choices, which results alone cannot show.
#include "engine/plan.h"

#include <gtest/gtest.h>
#include <vector>

#include "engine/dot_choice.h"
#include "fbgemm/Fbgemm.h"

namespace briskgemm::test {
namespace {

// For one column whose weights repeat `pattern`, against activations up to `largest`.
Dot chosen(const std::vector<i8>& pattern, u8 largest, int depth = 1024,
           Target target = Target::kAvx2) {
  std::vector<i8> weights(depth);
  for (int k = 0; k < depth; ++k) weights[k] = pattern[k % pattern.size()];
  const fbgemm::PackBMatrix<i8> packed(fbgemm::matrix_op_t::NoTranspose, depth, 1, weights.data(),
                                       1);
  return choose_dot(target, packed.weights().safe, depth / kStepDepth, [&](u8) { return largest; });
}

TEST(DotChoice, VnniNeedsNoProof) {
  EXPECT_EQ(chosen({127}, 255, 1024, Target::kAvx512Vnni), Dot::kVnni);
  EXPECT_EQ(chosen({1}, 1, 1024, Target::kAvxVnni), Dot::kVnni);
}

TEST(DotChoice, PairsUpToTheEdge) {
  EXPECT_EQ(chosen({-128}, 128), Dot::kPairs);
  EXPECT_EQ(chosen({-128}, 129), Dot::kWiden);
  EXPECT_EQ(chosen({64}, 255), Dot::kPairs);
  EXPECT_EQ(chosen({64, 65}, 255), Dot::kWiden);
  EXPECT_EQ(chosen({127, -128}, 255), Dot::kPairs);  // Opposite signs never add up.
}

TEST(DotChoice, TheLongestSafeBurst) {
  EXPECT_EQ(chosen({8}, 255), Dot::kBurst8);
  EXPECT_EQ(chosen({9}, 255), Dot::kBurst4);
  EXPECT_EQ(chosen({17}, 255), Dot::kBurst2);
  EXPECT_EQ(chosen({33}, 255), Dot::kPairs);
  // -32768 fits, and 32768 does not.
  EXPECT_EQ(chosen({-16}, 128), Dot::kBurst8);
  EXPECT_EQ(chosen({16}, 128), Dot::kBurst4);
}

TEST(DotChoice, NoBurstInAShortSum) { EXPECT_EQ(chosen({1}, 255, 16), Dot::kPairs); }

TEST(GemmPlan, FactorsSetTheBlocksAndCapTheTile) {
  const fbgemm::BlockingFactors factors{3, 20, 8, 4, 50, 100, 40};
  const GemmPlan plan = plan_gemm(1000, 1280, detail::kDefaultBlockRows, false, &factors);
  EXPECT_EQ(plan.block_rows, 50);
  EXPECT_EQ(plan.block_depth, 128);
  EXPECT_EQ(plan.block_columns, 48);
  const Tiling tiling = plan_tiles(KernelKey{}, 50, 48, plan.tile);
  EXPECT_EQ(tiling.wide.key.rows, 3);
  EXPECT_EQ(tiling.wide.block_columns, 32);
  EXPECT_EQ(tiling.rest.block_columns, 16);
}

TEST(Tiling, HeightsDifferByAtMostOne) {
  for (int rows = 1; rows <= 130; ++rows) {
    const Launch launch = plan_launch(KernelKey{}, rows, 1, 64);
    const int height = launch.key.rows;
    const i64 short_rows = rows - launch.tall_rows;
    ASSERT_EQ(launch.tall_rows % height, 0) << rows;
    ASSERT_EQ(launch.key.short_tiles != 0, short_rows > 0) << rows;
    const i64 short_tiles = short_rows > 0 ? short_rows / (height - 1) : 0;
    ASSERT_EQ(short_tiles * (height - 1), short_rows) << rows;
    ASSERT_EQ(launch.tall_rows / height + short_tiles, ceil_div(rows, 6)) << rows;
  }
}

}  // namespace
}  // namespace briskgemm::test
