// Kernels whose tiles leave their epilogue to the next tile. They need weights that are small
// enough for Dot::kPairs and too large for a burst, and a CPU with one multiplier, such as qemu's
// EPYC.
#include <gtest/gtest.h>

#include "engine/tiling.h"
#include "support/conv_trial.h"
#include "support/each_target.h"
#include "support/int8_trial.h"
#include "support/layer_trial.h"

namespace briskgemm::test {
namespace {

using Pipelining = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(Pipelining);

int weight_for_pairs(Random& random) { return random.between(-64, 64); }

// Every width of tile, alone and after others, and enough to be fetched ahead.
int pipelined_columns(Random& random) {
  return random.pick({16, 32, 48, 64, 96, 112, random.between(17, 200), 704});
}

TEST_P(Pipelining, ProductsWithEveryRequantizer) {
  Random random;
  for (int round = 0; round < 60; ++round) {
    GemmCase gemm = with_random_options({random.between(24, 50), pipelined_columns(random),
                                         random.between(16, 90), random.pick({1, 1, 1, 3})},
                                        random);
    gemm.stage = random_stage(random, Stage::kBytes, Stage::kBytesFloatBias);
    gemm.b = [&](int, int) { return weight_for_pairs(random); };
    // The last block of the depth begins with sums that have waited.
    if (random.one_in(6)) gemm.blocking = fbgemm::BlockingFactors{8, 128, 16, 4, 64, 32, 4096};
    ASSERT_TRUE(is_right(int8_trial(gemm))) << "round " << round;
  }
}

// A convolution's short runs share out the waiting rows between them.
TEST_P(Pipelining, LayersWithResidualsAndBounds) {
  using Type = detail::Element;
  Random random;
  for (int round = 0; round < 80; ++round) {
    ConvCase conv{random.between(24, 40), random.between(16, 70), pipelined_columns(random)};
    if (round % 2 == 1) {
      conv = {1, random.between(2, 7), conv.out_channels % 200, 1, {same(7), same(9)}};
    }
    conv.weight = [&](i64) { return weight_for_pairs(random); };
    conv.guard = random.pick({Guard::kBefore, Guard::kBehind});
    const Type type = random.pick({Type::kUint8, Type::kInt8});
    const StaticCase layer{
        .input = type,
        .output = type,
        .zero_points = random.one_in(3),
        .bias = !random.one_in(4),
        .activation = random.pick({Activation{}, Activation::relu(), Activation::clamp(-1, 1)}),
        .residual = random.pick({ResidualUse::kNone, ResidualUse::kApart, ResidualUse::kInOutput})};
    ASSERT_TRUE(is_right(static_trial(conv, layer))) << "round " << round;
  }
}

#ifdef __x86_64__
TEST(PipeliningPlan, ShortDepthsOfManyRowsOnOneMultiplier) {
  Backend backend = kX86Backend;
  const auto is_pipelined = [&](Target target, Dot dot, i64 rows, i64 depth) {
    const KernelKey key{.access = {.target = target, .dot = dot},
                        .tile = {.starts = true},
                        .epilogue = {.scales = true, .output = Output::kUint8}};
    const BlockShape block{.key = key, .rows = rows, .columns = 64, .run_depth = depth};
    return plan_tiles(backend, block).launches[0].key.access.pipelined != 0;
  };
  backend.has_one_multiplier = [] { return true; };
  EXPECT_TRUE(is_pipelined(Target::kAvx2, Dot::kPairs, 24, 16));
  EXPECT_FALSE(is_pipelined(Target::kAvx2, Dot::kPairs, 24, 8));
  EXPECT_FALSE(is_pipelined(Target::kAvx2, Dot::kPairs, 24, 1024));
  EXPECT_FALSE(is_pipelined(Target::kAvx2, Dot::kPairs, 6, 64));
  EXPECT_FALSE(is_pipelined(Target::kAvx2, Dot::kBurst2, 24, 64));
  EXPECT_FALSE(is_pipelined(Target::kAvx512Vnni, Dot::kBytes, 24, 24));
  backend.has_one_multiplier = [] { return false; };
  EXPECT_FALSE(is_pipelined(Target::kAvx2, Dot::kPairs, 24, 16));
}
#endif

}  // namespace
}  // namespace briskgemm::test
