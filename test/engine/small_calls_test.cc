// Calls of one thread that are too small to repay a plan, on both sides of each limit.
#include <gtest/gtest.h>
#include <algorithm>

#include "support/conv_trial.h"
#include "support/each_target.h"
#include "support/layer_trial.h"

namespace briskgemm::test {
namespace {

using SmallCalls = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(SmallCalls);

StaticCase random_static_case(Random& random) {
  using Type = detail::Element;
  const Type input = random.pick({Type::kUint8, Type::kUint8, Type::kInt8});
  return {.input = input,
          .output = random.pick({input, input, Type::kFloat}),
          .zero_points = random.one_in(3),
          .bias = !random.one_in(4),
          .activation = random.pick({Activation{}, Activation::relu()}),
          .residual = random.one_in(5) ? ResidualUse::kInOutput : ResidualUse::kNone};
}

Axis small_axis(Random& random, int most_input, int most_kernel) {
  Axis axis{.input = random.between(1, most_input),
            .kernel = random.pick({1, 3, random.between(1, most_kernel)}),
            .stride = random.pick({1, 1, 2, random.between(1, 4)}),
            .dilation = random.one_in(6) ? 2 : 1};
  const int missing = std::max((axis.kernel - 1) * axis.dilation + 1 - axis.input, 0);
  axis.pad_before = random.between(0, missing + 1);
  axis.pad_after = std::max(missing - axis.pad_before, random.between(0, 1));
  return axis;
}

// Through fbgemmConv and through Conv.
testing::AssertionResult small_layer_is_right(Channels channels, Random& random) {
  ConvCase conv{random.pick({1, 1, 2}), channels.in(), channels.out(), channels.groups};
  conv.axes = {small_axis(random, random.one_in(8) ? 36 : 5, 5)};
  if (!random.one_in(5)) conv.axes.insert(conv.axes.begin(), small_axis(random, 5, 9));
  conv.stage = random_stage(random, Stage::kBytes);
  conv.guard = random.pick({Guard::kBefore, Guard::kBehind});
  if (random.one_in(3)) conv.weight = [&](i64) { return random.between(-8, 7); };
  const testing::AssertionResult result = is_right(conv_trial(conv));
  return result ? is_right(static_trial(conv, random_static_case(random))) : result;
}

TEST_P(SmallCalls, DenseConvolutions) {
  Random random;
  for (int round = 0; round < 200; ++round) {
    const Channels channels{1, random.pick({1, 2, 3, 4, 8, 21, 70}), random.between(1, 40)};
    ASSERT_TRUE(small_layer_is_right(channels, random)) << "round " << round;
  }
}

TEST_P(SmallCalls, DepthwiseAndSmallGroups) {
  Random random;
  for (int round = 0; round < 200; ++round) {
    const int width = random.pick({1, 1, 1, 4, 8, 16});
    const Channels channels{random.between(2, 80 / width), width, width};
    ASSERT_TRUE(small_layer_is_right(channels, random)) << "round " << round;
  }
}

TEST_P(SmallCalls, LayersOfEachCountOfRows) {
  Random random;
  for (int rows = 1; rows <= 34; ++rows) {
    const int columns = random.between(1, 20);
    const int depth = random.pick({random.between(1, 20), random.between(64, 130)});
    ASSERT_TRUE(is_right(static_trial({rows, depth, columns}, random_static_case(random))));
    for (const LayerWeightType type : {LayerWeightType::kFloat16, LayerWeightType::kFloat32}) {
      const LinearCase linear{.rows = rows, .columns = columns, .depth = depth, .type = type};
      ASSERT_TRUE(is_right(linear_trial(with_random_epilogue(linear, random))));
    }
  }
}

// What a layer has prepared is for the target that was selected then.
TEST_P(SmallCalls, ALayerThatWasMadeForAnotherTarget) {
  const ConvCase layers[] = {
      {2, 20, 19}, {1, 8, 16, 1, {same(2), same(2)}}, {1, 16, 16, 16, {same(4), same(4)}}};
  for (const Target made_for : kAllTargets) {
    if (!cpu_supports(made_for)) continue;
    for (const ConvCase& layer : layers) {
      const TrialPtr trial = static_trial(layer, {});
      force_target(made_for);
      trial->pack();
      force_target(GetParam());
      trial->output().reset();
      trial->run(0, 1);
      EXPECT_TRUE(trial->output().is_right()) << trial->describe();
    }
  }
}

}  // namespace
}  // namespace briskgemm::test
