// The planners' choices, which results alone cannot show.
#include "engine/plan.h"

#include <gtest/gtest.h>
#include <vector>

#include "fbgemm/Fbgemm.h"
#include "kernel/target.h"

namespace briskgemm::test {
namespace {

#ifdef __x86_64__
// For one column whose weights repeat `pattern`, against activations up to `largest`.
Dot chosen(const std::vector<i8>& pattern, u8 largest, int depth = 1024,
           Target target = Target::kAvx2) {
  std::vector<i8> weights(depth);
  for (int k = 0; k < depth; ++k) weights[k] = pattern[k % pattern.size()];
  const fbgemm::PackBMatrix<i8> packed(fbgemm::matrix_op_t::NoTranspose, depth, 1, weights.data(),
                                       1);
  const DotLadder ladder =
      backend_of(target).choose_dots(target, packed.weights().safe, depth / kStepDepth);
  return ladder.choose([&](u8) { return largest; });
}

TEST(DotChoice, VnniNeedsNoProof) {
  EXPECT_EQ(chosen({127}, 255, 1024, Target::kAvx512Vnni), Dot::kBytes);
  EXPECT_EQ(chosen({1}, 1, 1024, Target::kAvxVnni), Dot::kBytes);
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
#endif

constexpr Machine kMachine{.target = Target::kPortable,
                           .caches = {.l1_bytes = 32 << 10, .l2_bytes = 1 << 20}};

// A product of bytes that has sizes, but no data.
struct Sizes {
  Sizes(int rows, int depth, int columns)
      : a{.rows = rows, .columns = depth, .ld = depth},
        b(view_weights(
            Int8Weights{nullptr, {.depth = depth, .columns = columns, .groups = 1}, {}})) {}

  ProductPlan plan(const BlockLimits& limits = {}) const {
    return plan_product({a, b, to, limits}, a.rows, b.columns, kMachine);
  }

  Activations a;
  Weights b;
  detail::Epilogue epilogue;
  Destination to{.epilogue = &epilogue, .c = this};
};

TEST(ProductPlan, BytesAreReadInPlaceAndSumsStayInRegisters) {
  const ProductPlan plan = Sizes(100, 1280, 300).plan();
  EXPECT_EQ(plan.copy_pitch, 0);
  EXPECT_EQ(plan.blocks.held_pitch, 0);
  EXPECT_EQ(plan.blocks.block_depth, 1280);
}

TEST(ProductPlan, LimitsSetTheBlocks) {
  const Plan plan = Sizes(1000, 1280, 300).plan({.rows = 50, .depth = 128, .columns = 48}).blocks;
  EXPECT_EQ(plan.block_rows, 50);
  EXPECT_EQ(plan.block_depth, 128);
  EXPECT_EQ(plan.block_columns, 48);
  EXPECT_GE(plan.held_pitch, 48 * 4);
}

TEST(ProductPlan, ScratchDoesNotGrowWithRowsOrColumns) {
  EXPECT_LE(Sizes(1 << 20, 30000, 1 << 20).plan().blocks.scratch.bytes, 1 << 20);
}

// That of the best target, though nothing is run.
BlockShape shape_of(i64 rows, i64 columns) {
  KernelKey key;
  key.access.target = selected_target();
  key.access.dot = Dot::kFloat32;
  return {.key = key, .rows = rows, .columns = columns};
}

TEST(Tiling, LimitsCapTheTile) {
  BlockShape block = shape_of(50, 48);
  block.limits = {.rows = 3, .columns = 16};
  const Tiling tiling = plan_tiles(backend_of(selected_target()), block);
  ASSERT_EQ(tiling.count, 1);
  EXPECT_EQ(tiling.launches[0].key.tile.rows, 3);
  EXPECT_EQ(tiling.launches[0].block_columns, 16);
  EXPECT_EQ(tiling.launches[0].blocks, 3);
}

TEST(Tiling, LaunchesCoverEachColumnOnce) {
  for (int columns = 1; columns <= 700; ++columns) {
    for (const int rows : {1, 3, 8, 40}) {
      BlockShape block = shape_of(rows, columns);
      block.panel_bytes = 8 << 10;
      i64 covered = 0;
      for (const Launch& launch : plan_tiles(backend_of(selected_target()), block)) {
        ASSERT_EQ(launch.first_column, covered) << rows << " x " << columns;
        covered += launch.blocks * launch.block_columns;
      }
      ASSERT_EQ(covered, columns) << rows;
    }
  }
}

TEST(Tiling, HeightsDifferByAtMostOne) {
  for (int rows = 1; rows <= 130; ++rows) {
    BlockShape block = shape_of(rows, 16);
    block.limits.rows = 4;
    const Launch launch = plan_tiles(backend_of(selected_target()), block).launches[0];
    const int height = launch.key.tile.rows;
    const i64 short_rows = rows - launch.tall_rows;
    ASSERT_EQ(launch.tall_rows % height, 0) << rows;
    ASSERT_EQ(launch.key.tile.short_tiles != 0, short_rows > 0) << rows;
    const i64 short_tiles = short_rows > 0 ? short_rows / (height - 1) : 0;
    ASSERT_EQ(short_tiles * (height - 1), short_rows) << rows;
    ASSERT_EQ(launch.tall_rows / height + short_tiles, ceil_div(rows, 4)) << rows;
  }
}

}  // namespace
}  // namespace briskgemm::test
