// fbgemmPacked against the oracle: sizes, layouts, stages, blocking and threads.
#include <gtest/gtest.h>
#include <climits>

#include "fbgemm/Fbgemm.h"
#include "support/each_target.h"
#include "support/int8_trial.h"

namespace briskgemm::test {
namespace {

using fbgemm::BlockingFactors;

using Int8Gemm = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(Int8Gemm);

struct Size {
  int m, n, k;
  int groups = 1;
};

// With each type of output on dense operands, then with options drawn at random.
testing::AssertionResult size_is_right(Size size, Random& random) {
  GemmCase gemm = {size.m, size.n, size.k, size.groups};
  for (const StageCase& stage : every_output()) {
    gemm.stage = stage;
    gemm.stage.b_zero_points = random.pick({WeightZeroPoints::kZero, WeightZeroPoints::kRandom});
    gemm.packer = stage.kind == Stage::kFloat ? Packer::kQuantizing : Packer::kRowOffset;
    if (auto result = is_right(int8_trial(gemm)); !result) return result;
  }
  return is_right(int8_trial(with_random_options(gemm, random)), {random.between(1, 4)});
}

TEST_P(Int8Gemm, EveryTileHeightAndWidth) {
  Random random;
  for (int m = 1; m <= 17; ++m) {
    for (int panels = 1; panels <= 9; ++panels) {
      const int n = 16 * panels - (random.one_in(3) ? 0 : random.between(1, 15));
      ASSERT_TRUE(size_is_right({m, n, random.between(1, 40)}, random));
    }
  }
}

TEST_P(Int8Gemm, EveryColumnTail) {
  Random random;
  for (int n = 1; n <= 145; ++n) {
    ASSERT_TRUE(size_is_right({random.pick({1, 2, 7, 13, 26}), n, random.between(1, 20)}, random));
  }
}

TEST_P(Int8Gemm, EveryDepthTail) {
  Random random;
  for (int k = 1; k <= 70; ++k) {
    ASSERT_TRUE(size_is_right({1, random.between(1, 70), k}, random));
    ASSERT_TRUE(size_is_right({random.between(2, 30), random.between(1, 70), k}, random));
  }
}

TEST_P(Int8Gemm, FewColumnsAndManyRows) {
  Random random;
  for (int n = 1; n <= 9; ++n) {
    for (const int k : {1, 3, 16, 31, 32, 63, 64, 65, 127, 200, 259}) {
      ASSERT_TRUE(size_is_right({random.between(1, 70), n, k}, random));
    }
    ASSERT_TRUE(size_is_right({531, n, 100}, random));
    ASSERT_TRUE(size_is_right({35, n, 131, 3}, random));
    // The same few, left over after whole panels.
    for (const int k : {128, 131, 258, 701}) ASSERT_TRUE(size_is_right({21, 64 + n, k}, random));
  }
}

// Few rows get the widest tile, and the factors then cut them into several.
TEST_P(Int8Gemm, WideTilesThatFactorsCutShort) {
  for (const int m : {2, 3, 4, 8}) {
    for (const int tile_rows : {1, 2}) {
      const fbgemm::BlockingFactors factors{tile_rows, 128, 16, 4, 64, 1024, 1024};
      ASSERT_TRUE(is_right(int8_trial({.m = m, .n = 300, .k = 400, .blocking = factors})));
    }
  }
}

// Each way of fetching large weights, with each dot, tile and block.
TEST_P(Int8Gemm, LargeWeightsWithRandomFactorsAndRanges) {
  Random random;
  for (int trial = 0; trial < 40; ++trial) {
    GemmCase gemm = with_random_options({random.between(1, random.pick({3, 9, 20})),
                                         random.between(100, 420), random.between(200, 700)},
                                        random);
    if (!random.one_in(4)) {
      gemm.blocking = BlockingFactors{
          random.between(1, 9),     16 * random.between(1, 9), 16, 4, random.between(1, 30),
          random.between(150, 800), random.between(100, 600)};
    }
    const int a_most = random.pick({127, 255}), b_most = random.pick({7, 15, 31, 127});
    gemm.a = [&](int, int) { return random.between(0, a_most); };
    gemm.b = [&](int, int) { return random.between(-b_most, b_most); };
    ASSERT_TRUE(is_right(int8_trial(gemm)));
  }
}

TEST_P(Int8Gemm, SeveralCacheBlocks) {
  Random random;
  for (const Size size : {Size{513, 20, 9},
                          {1031, 33, 12, 2},
                          {3, 4113, 10},
                          {9, 8200, 5},
                          {7, 19, 9001},
                          {1, 70, 4099},
                          {20, 2, 17000},
                          {40, 1100, 130}}) {
    ASSERT_TRUE(size_is_right(size, random));
  }
}

// Weights that exceed L1 are read in another order, or fetched ahead.
TEST_P(Int8Gemm, LargeWeightsAndFewRows) {
  Random random;
  for (int round = 0; round < 48; ++round) {
    const int n = random.between(60, 700);
    GemmCase gemm =
        with_random_options({1 + round % 12, n, random.between(45000, 120000) / n}, random);
    if (round % 5 == 0) gemm.b = [&](int, int) { return random.between(-8, 7); };
    if (round % 7 == 0) gemm.blocking = BlockingFactors{8, 128, 16, 4, 64, gemm.k / 2, 4096};
    ASSERT_TRUE(is_right(int8_trial(gemm)));
  }
}

// Beyond L2, two tiles of rows stream short panels.
TEST_P(Int8Gemm, LargeWeightsAndTwoTilesOfRows) {
  for (const int rows : {7, 9, 12}) EXPECT_TRUE(is_right(int8_trial({rows, 3990, 555})));
}

TEST_P(Int8Gemm, LargeInEveryDimension) { EXPECT_TRUE(is_right(int8_trial({70, 300, 4700}), {3})); }

TEST_P(Int8Gemm, EmptySizes) {
  for (const Size size : {Size{0, 5, 5}, {5, 0, 5}, {5, 21, 0}, {0, 0, 0}, {30, 2, 0, 3}}) {
    for (const Packer packer : kPackers) {
      for (StageCase stage : every_output()) {
        for (const bool wrapped : {false, true}) {
          stage.wrapped = wrapped;
          ASSERT_TRUE(is_right(int8_trial({size.m, size.n, size.k, size.groups, stage, packer}),
                               {wrapped ? 1 : 3}));
        }
      }
    }
  }
}

TEST_P(Int8Gemm, EveryPackerWithEveryAccumulatorAndStage) {
  for (const Packer packer : kPackers) {
    for (const bool int16 : {false, true}) {
      for (StageCase stage : every_stage()) {
        ASSERT_TRUE(is_right(int8_trial({9, 21, 11, 3, stage, packer, int16})));
        stage.wrapped = stage.kind != Stage::kDoNothing;
        ASSERT_TRUE(is_right(int8_trial({9, 21, 11, 3, stage, packer, int16})));
      }
    }
  }
}

TEST_P(Int8Gemm, OptionalArraysMayBeNull) {
  for (StageCase stage : every_stage()) {
    if (stage.kind < Stage::kBytes || stage.relu) continue;
    for (int nulls = 1; nulls < 16; ++nulls) {
      stage.null_bias = (nulls & 1) != 0;
      stage.null_row_offsets = (nulls & 2) != 0;
      stage.null_col_offsets = (nulls & 4) != 0;
      stage.a_zero_point = stage.null_col_offsets ? 0 : 117;
      stage.wrapped = (nulls & 8) != 0;
      ASSERT_TRUE(is_right(int8_trial({7, 19, 10, 2, stage})));
    }
  }
}

// Row sums are skipped when every weight zero point is 0, so that test must look at all of them.
TEST_P(Int8Gemm, OneWeightZeroPointAmongZeros) {
  for (const Granularity granularity : {Granularity::GROUP, Granularity::OUT_CHANNEL}) {
    for (const Size size : {Size{5, 1, 9, 2}, {5, 17, 9, 3}, {5, 129, 9}, {2, 4200, 9}}) {
      const StageCase stage = {.kind = Stage::kFloat,
                               .granularity = granularity,
                               .b_zero_points = WeightZeroPoints::kOnlyTheLast};
      ASSERT_TRUE(is_right(int8_trial({size.m, size.n, size.k, size.groups, stage}), {2}));
    }
  }
}

TEST_P(Int8Gemm, RandomCases) {
  Random random;
  const auto size = [&](int most) { return random.between(1, random.one_in(3) ? most : 20); };
  for (int round = 0; round < 400; ++round) {
    const GemmCase gemm = {size(80), size(200), size(300), random.pick({1, 1, 2, 3, 5})};
    ASSERT_TRUE(is_right(int8_trial(with_random_options(gemm, random)), {random.between(1, 9)}));
  }
}

TEST_P(Int8Gemm, RowsAPowerOfTwoApart) {
  for (const int ld : {1024, 4096}) {
    for (const bool transposed : {false, true}) {
      EXPECT_TRUE(is_right(int8_trial({.m = 50,
                                       .n = 100,
                                       .k = 50,
                                       .transpose_a = transposed,
                                       .a_gap = ld - 50,
                                       .c_gap = ld - 100})));
    }
  }
}

template <class Acc, fbgemm::inst_set_t kIsa>
BlockingFactors our_factors() {
  using Traits = fbgemm::PackingTraits<i8, Acc, kIsa>;
  return {Traits::MR,  Traits::NR,  Traits::NR_MIN, Traits::ROW_INTERLEAVE,
          Traits::MCB, Traits::KCB, Traits::NCB};
}

TEST_P(Int8Gemm, AnyBlockingFactors) {
  using enum fbgemm::inst_set_t;
  const std::vector<BlockingFactors> table = {// FBGEMM's.
                                              {12, 8, 8, 4, 120, 512, 8},
                                              {14, 32, 16, 4, 56, 256, 32},
                                              {8, 48, 16, 4, 384, 512, 48},
                                              {3, 16, 16, 2, 60, 256, 64},
                                              {6, 128, 32, 2, 60, 256, 128},
                                              // Tiny, odd and vast.
                                              {1, 1, 1, 2, 1, 1, 1},
                                              {5, 17, 3, 4, 7, 33, 50},
                                              {100, 1000, 1, 4, 1000, 2000, 100000},
                                              {INT_MAX, INT_MAX, 1, 4, 3, 64, INT_MAX},
                                              our_factors<i32, avx2>(),
                                              our_factors<i16, avx2>(),
                                              our_factors<i32, avx512>(),
                                              our_factors<i16, avx512>(),
                                              our_factors<i32, avx512_vnni>()};
  Random random;
  for (const BlockingFactors& factors : table) {
    for (const Size size : {Size{125, 19, 70}, {15, 150, 530}, {23, 3, 300, 2}, {9, 40, 99, 3}}) {
      GemmCase gemm = with_random_options({size.m, size.n, size.k, size.groups}, random);
      gemm.blocking = factors;
      ASSERT_TRUE(is_right(int8_trial(gemm), {random.between(1, 3)}));
    }
  }
}

// Partial sums must live somewhere else than in a C of bytes or floats.
TEST_P(Int8Gemm, EveryStageOverSeveralDepthBlocks) {
  for (const Packer packer : kPackers) {
    for (StageCase stage : every_stage()) {
      stage.wrapped = stage.relu;
      ASSERT_TRUE(is_right(int8_trial({.m = 11,
                                       .n = 35,
                                       .k = 101,
                                       .groups = 2,
                                       .stage = stage,
                                       .packer = packer,
                                       .callers_buffers = true,
                                       .blocking = BlockingFactors{4, 32, 16, 4, 6, 32, 32}})));
    }
  }
}

TEST_P(Int8Gemm, EachElementBelongsToOneThreadId) {
  Random random;
  for (const Size size :
       {Size{1, 700, 64}, {130, 100, 70}, {3, 5, 7}, {300, 2, 70}, {9, 33, 20, 5}, {4, 1, 6, 9}}) {
    for (const int threads : {2, 3, 4, 8, 17, 64}) {
      const GemmCase gemm = with_random_options({size.m, size.n, size.k, size.groups}, random);
      ASSERT_TRUE(shares_are_disjoint(int8_trial(gemm), threads));
    }
  }
}

TEST_P(Int8Gemm, ThreadsAtOnceShareTheWeights) {
  for (const StageCase& stage : every_output()) {
    const TrialPtr trial = int8_trial({67, 130, 200, 2, stage});
    for (const int threads : {2, 7}) ASSERT_TRUE(is_right(trial, {threads, true}));
  }
}

TEST_P(Int8Gemm, TheLargestThreadCount) {
  const auto trial = int8_trial({});
  trial->pack();
  trial->c.reset();
  for (const int id : {0, 1, INT_MAX / 2, INT_MAX - 1}) trial->run(id, INT_MAX);
  std::vector<int> counts;
  EXPECT_TRUE(trial->c.count_writes(counts));
}

// PyTorch's dynamic linear layer does this.
TEST_P(Int8Gemm, OnePackerServesConsecutiveIds) {
  const auto t = int8_trial({70, 90, 50, 1, {.kind = Stage::kFloat}, Packer::kQuantizing});
  t->pack();
  t->c.reset();
  fbgemm::PackAWithQuantRowOffset<u8> a(kPlain, 70, 50, t->float_a.data(), t->lda, nullptr,
                                        StageData::kActivationScale, t->spec.stage.a_zero_point);
  fbgemm::DoNothing<float, float> last;
  const fbgemm::ReQuantizeForFloat<false, Granularity::OUT_CHANNEL> stage(
      last, StageData::kActivationScale, t->stage.multipliers.data(), t->spec.stage.a_zero_point,
      t->stage.b_zero_points.data(), a.getRowOffsetBuffer(), t->stage.col_offsets(),
      t->stage.bias<float>(), 90);
  for (int id = 0; id < 5; ++id) {
    fbgemm::fbgemmPacked(a, *t->packed_b, t->c.data<float>(), t->c.data<i32>(), 90, stage, id, 5);
  }
  EXPECT_TRUE(t->c.is_right());
}

}  // namespace
}  // namespace briskgemm::test
