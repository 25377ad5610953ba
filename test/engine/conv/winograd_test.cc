// Winograd's algorithm against the oracle: in any blocks, at the edge of its proof, and through the
// entry points where the plan picks it.
#include <gtest/gtest.h>
#include <algorithm>
#include <array>
#include <vector>

#include "briskgemm/conv.h"
#include "engine/conv/winograd/run.h"
#include "engine/conv/winograd/transforms.h"
#include "kernel/target.h"
#include "support/conv_trial.h"
#include "support/each_target.h"
#include "support/threads.h"

namespace briskgemm::test {
namespace {

using Winograd = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(Winograd);

ConvShape shape_of(const ConvCase& conv) {
  ConvShape shape{conv.batch,  conv.in_channels, conv.out_channels,
                  conv.groups, conv.transposed,  {}};
  std::ranges::transform(conv.axes, shape.axes.end() - std::ssize(conv.axes), [](const Axis& axis) {
    return ConvAxis{.input = axis.input,
                    .kernel = axis.kernel,
                    .stride = axis.stride,
                    .dilation = axis.dilation,
                    .pad_before = axis.pad_before,
                    .pad_after = axis.pad_after};
  });
  return shape;
}

Range all_lines(const ConvShape& shape) {
  return {0, shape.output_pixels() / shape.output_size(2)};
}

WinogradPlan whole_plan(const ConvShape& shape) {
  return plan_winograd(shape, all_lines(shape), shape.out_channels,
                       {selected_target(), cache_sizes()});
}

// Whether one thread takes the algorithm, with weights of 0 and inputs of any size.
bool is_picked(const ConvCase& conv) {
  const ConvShape shape = shape_of(conv);
  const std::vector<i8> zeros(i64{shape.out_channels} * shape.depth());
  const Target target = selected_target();
  const Dot dot = backend_of(target).choose_dots(target, {}, 0).last();
  return winograd_share(shape, *detail::pack_conv_weights(shape, zeros.data()), 0, 1) &&
         beats_direct(whole_plan(shape), dot);
}

// Arm's dot products multiply bytes four times as fast as it can multiply words.
bool ever_pays(Target target) { return target != Target::kNeonDot && target != Target::kNeonI8mm; }

bool is_proved(const ConvTrial& trial) {
  return !detail::pack_conv_weights(shape_of(trial.spec), trial.weights.data())
              ->passes[0]
              .least_sums.empty();
}

// Runs `plan` whether it pays or not, in two shares that meet at `cut_line`. Compares the bare
// sums, and the sums of the inputs that a stage gets.
testing::AssertionResult has_exact_sums(const ConvTrial& trial, const WinogradPlan& plan,
                                        bool signed_input = false, i64 cut_line = 0) {
  if (!is_proved(trial)) return testing::AssertionFailure() << "no proof for " << trial.describe();
  const ConvShape shape = shape_of(trial.spec);
  const auto weights = detail::pack_conv_weights(shape, trial.weights.data());
  const GuardedBuffer<u8> input(trial.input.to_vector(), trial.spec.guard);
  for (u8& value : input) value ^= signed_input ? 0x80 : 0;

  struct Tally {
    const Sums& wanted;
    i64 right = 0;
    i64 seen = 0;
  };
  const auto compare = [](const void* context, const detail::FinishedBlock& block) {
    Tally& tally = **static_cast<Tally* const*>(context);
    for (i64 i = 0; i < block.rows; ++i) {
      for (int j = 0; j < block.columns; ++j) {
        const i64 row = block.first_row + i;
        const int column = block.first_column + j;
        const i32 sum = static_cast<const i32*>(block.results)[i * block.ld + j];
        tally.right += sum == tally.wanted.product(row, column) &&
                       block.row_sums[i] == tally.wanted.row_sum(row, column);
        ++tally.seen;
      }
    }
  };
  Tally tally{trial.sums};
  Tally* const context = &tally;
  const detail::Stage stage{compare, &context, true};
  const detail::Epilogue bare;
  const detail::Destination to{.epilogue = &bare, .ldc = shape.out_channels, .stage = &stage};
  const Convolution conv{shape,        input.data(),
                         signed_input, static_cast<u8>(trial.spec.stage.a_zero_point),
                         *weights,     to};
  for (const Range lines : {Range{0, cut_line}, Range{cut_line, all_lines(shape).end}}) {
    run_winograd(conv, plan, lines, {0, shape.out_channels});
  }
  const i64 count = shape.output_pixels() * shape.out_channels;
  if (tally.right == count && tally.seen == count) return testing::AssertionSuccess();
  return testing::AssertionFailure() << tally.right << " right of " << tally.seen << " seen and "
                                     << count << " wanted; " << trial.describe();
}

Axis random_axis(Random& random, int least_input, int most_input) {
  Axis axis = same(random.between(least_input, most_input));
  if (random.one_in(2)) {
    axis.pad_before = random.between(0, 4);
    axis.pad_after = std::max(random.between(0, 4), kFilterSide - axis.input - axis.pad_before);
  }
  return axis;
}

TEST_P(Winograd, IsExactOnAnyImageInAnyBlocks) {
  Random random;
  for (int round = 0; round < 60; ++round) {
    const Channels channels{
        .groups = random.pick({1, 1, 1, 2, 3}),
        .inputs = random.pick({random.between(4, 12), random.between(13, 70), 64}),
        .outputs = random.pick({random.between(9, 20), random.between(21, 90)})};
    ConvCase conv{.batch = random.between(1, 2),
                  .in_channels = channels.in(),
                  .out_channels = channels.out(),
                  .groups = channels.groups,
                  .axes = {random_axis(random, 1, 7), random_axis(random, 1, 11)},
                  .guard = random.pick({Guard::kBehind, Guard::kBehind, Guard::kBefore})};
    if (random.one_in(8)) conv.axes.insert(conv.axes.begin(), Axis{.input = 2});
    const ConvShape shape = shape_of(conv);
    WinogradPlan plan = whole_plan(shape);
    plan.block_tiles = random.between(1, 12);
    plan.block_channels = i64{kVectorChannels} * random.between(1, 3);
    plan.block_columns = plan.launch_columns * random.between(1, 2);
    plan.keeps_filters = random.one_in(2);
    plan.band_tiles = random.between(1, 4);
    const int cut_line = random.between(0, static_cast<int>(all_lines(shape).end));
    ASSERT_TRUE(has_exact_sums(ConvTrial(conv), plan, random.one_in(2), cut_line))
        << "round " << round;
  }
}

// The magnitudes of each column's weights add up to `magnitude`. Column 0 has positive weights,
// column 1 negative ones and column 2 both. Images 2j and 2j + 1 give column j its two extreme
// sums.
ConvCase layer_with_magnitude(int magnitude) {
  constexpr int kChannels = 232;
  constexpr int kDepth = 9 * kChannels;
  constexpr int kSide = 6;
  const auto is_positive = [](i64 column, i64 channel) {
    return column == 0 || (column == 2 && channel % 3 == 0);
  };
  return {.batch = 6,
          .in_channels = kChannels,
          .out_channels = 3,
          .axes = {{.input = kSide, .kernel = 3}, same(kSide)},
          .stage = {.kind = Stage::kFloat},
          .input =
              [=](i64 at) {
                const i64 image = at / kChannels / kSide / kSide;
                return is_positive(image / 2, at % kChannels) == (image % 2 == 0) ? 255 : 0;
              },
          .weight =
              [=](i64 at) {
                const int size = magnitude / kDepth + (at % kDepth < magnitude % kDepth ? 1 : 0);
                return is_positive(at / kDepth, at % kChannels) ? size : -size;
              }};
}

TEST_P(Winograd, IsExactAtBothEndsOfTheWidestRangeThatItAccepts) {
  constexpr int kLargestMagnitude = ((1 << 26) - 1) / 255;
  const ConvTrial widest(layer_with_magnitude(kLargestMagnitude));
  const auto [least, most] = std::ranges::minmax(widest.sums.products);
  ASSERT_EQ(least, -255 * kLargestMagnitude);
  ASSERT_EQ(most, 255 * kLargestMagnitude);
  EXPECT_TRUE(has_exact_sums(widest, whole_plan(shape_of(widest.spec))));

  const auto beyond = conv_trial(layer_with_magnitude(kLargestMagnitude + 1));
  EXPECT_FALSE(is_proved(*beyond));
  EXPECT_TRUE(is_right(beyond));
}

// Each image is one patch, with the signs that drive one point furthest up or down.
TEST_P(Winograd, KeepsThePointsWithin16Bits) {
  constexpr int kChannels = 8;
  static constexpr int kSigns[kPatchSide][kPatchSide] = {
      {1, 0, -1, 0, 1, 0}, {0, -1, -1, 1, 1, 0}, {0, 1, -1, -1, 1, 0},
      {0, 1, 0, -1, 0, 1}, {0, -1, -1, 1, 1, 0}, {0, 1, -1, -1, 1, 0}};
  const Axis patch{.input = kPatchSide, .kernel = 3};
  const ConvTrial trial({.batch = 2 * kPoints,
                         .in_channels = kChannels,
                         .out_channels = 2,
                         .axes = {patch, patch},
                         .input =
                             [](i64 at) {
                               const i64 pixel = at / kChannels % kPoints;
                               const i64 image = at / kChannels / kPoints;
                               const i64 point = image / 2;
                               const int sign = kSigns[point / kPatchSide][pixel / kPatchSide] *
                                                kSigns[point % kPatchSide][pixel % kPatchSide];
                               return (sign > 0) == (image % 2 == 0) ? 255 : 0;
                             },
                         .weight = [](i64 at) { return at < i64{9} * kChannels ? -128 : 127; }});
  EXPECT_TRUE(has_exact_sums(trial, whole_plan(shape_of(trial.spec))));
}

TEST_P(Winograd, IsPickedOnlyWhereItAppliesAndPays) {
  const ConvCase layer{.in_channels = 128, .out_channels = 128, .axes = {same(28), same(28)}};
  const auto with_axes = [&](const std::vector<Axis>& axes) {
    ConvCase changed = layer;
    changed.axes = axes;
    return changed;
  };
  EXPECT_EQ(is_picked(layer), ever_pays(GetParam()));
  EXPECT_EQ(is_picked(with_axes({{.input = 4}, same(28), same(28)})), ever_pays(GetParam()));
  EXPECT_FALSE(is_picked(with_axes({{.input = 4, .pad_before = 1}, same(28), same(28)})));
  EXPECT_FALSE(is_picked(with_axes({same(4), same(28), same(28)})));
  EXPECT_FALSE(is_picked(with_axes({same(28), same(28, 3, 2)})));
  EXPECT_FALSE(is_picked(with_axes({same(28, 5), same(28)})));
  EXPECT_FALSE(is_picked(with_axes({{.input = 28, .kernel = 3, .dilation = 2}, same(28)})));
  EXPECT_FALSE(is_picked(with_axes({same(3), same(3)})));
  EXPECT_FALSE(is_picked(with_axes({same(1), same(400)})));
  EXPECT_FALSE(is_picked({.in_channels = 3, .out_channels = 64, .axes = layer.axes}));
  EXPECT_FALSE(
      is_picked({.in_channels = 64, .out_channels = 64, .axes = layer.axes, .transposed = true}));
}

// About the smallest layer for which it is picked wherever it ever_pays().
ConvCase picked_layer() {
  return {.in_channels = 67, .out_channels = 41, .axes = {same(20), same(23)}};
}

TEST_P(Winograd, TakesEveryStage) {
  ConvCase conv = picked_layer();
  ASSERT_EQ(is_picked(conv), ever_pays(GetParam()));
  Random random;
  for (int round = 0; round < 4; ++round) {
    conv.stage = random_stage(random, Stage::kBytes);
    EXPECT_TRUE(is_right(conv_trial(conv), {round % 2 + 1}));
  }
  conv.stage = {.kind = Stage::kFloat, .wrapped = true};
  EXPECT_TRUE(is_right(conv_trial(conv)));
}

// Some of these shares pay and some don't, and deep layers have border regions.
TEST_P(Winograd, SharesLinesWithTheDirectKernels) {
  Random random;
  for (int round = 0; round < 6; ++round) {
    const int groups = random.pick({1, 1, 2});
    const ConvCase conv{.batch = random.between(1, 2),
                        .in_channels = groups * random.pick({random.between(8, 60), 128}),
                        .out_channels = groups * random.between(17, 70),
                        .groups = groups,
                        .axes = {random_axis(random, 5, 9), random_axis(random, 5, 12)},
                        .stage = random_stage(random, Stage::kBytes)};
    EXPECT_TRUE(shares_are_disjoint(conv_trial(conv), random.between(2, 3)));
  }
  const Axis mostly_padding{.input = 3, .kernel = 3, .pad_before = 4, .pad_after = 3};
  EXPECT_TRUE(shares_are_disjoint(conv_trial({.batch = 3,
                                              .in_channels = 256,
                                              .out_channels = 32,
                                              .axes = {mostly_padding, mostly_padding}}),
                                  2));
}

TEST(WinogradShares, FitTogetherAcrossTargets) {
  std::vector<Target> targets;
  std::ranges::copy_if(kAllTargets, std::back_inserter(targets), cpu_supports);
  // With VNNI these shares are too small for it, and without they are not.
  ConvTrial trial(
      {.batch = 3, .in_channels = 32, .out_channels = 32, .axes = {same(14), same(13)}});
  trial.pack();
  const int ids = 5;
  for (std::size_t first = 0; first < targets.size(); ++first) {
    trial.c.reset();
    for (int id = 0; id < ids; ++id) {
      force_target(targets[(first + id) % targets.size()]);
      trial.run(id, ids);
    }
    EXPECT_TRUE(trial.c.is_right());
  }
  force_target(std::nullopt);
}

// A fourth column of zeros keeps a filter's results, and sends it to the direct kernels.
TEST_P(Winograd, GivesALayerTheBytesOfTheDirectKernels) {
  const ConvCase sizes = picked_layer();
  const int channels = sizes.in_channels;
  Random random;
  const std::vector<float> weights =
      random.values<float>(i64{9} * channels * sizes.out_channels, -1, 1);
  std::vector<float> wider;
  for (auto row = weights.begin(); row != weights.end(); row += i64{3} * channels) {
    wider.insert(wider.end(), row, row + i64{3} * channels);
    wider.resize(wider.size() + channels);
  }
  const std::vector<float> bias = random.values<float>(sizes.out_channels, -9, 9);
  ConvOptions options{.in_channels = channels,
                      .out_channels = sizes.out_channels,
                      .kernel = {3, 3},
                      .padding = {1, 1},
                      .input = {0.01F, -7},
                      .output = {0.3F, 5},
                      .residual = {0.2F, -3}};
  const Conv<i8> layer(options, weights, bias);
  options.kernel = {3, 4};
  options.padding_after = {1, 2};
  const Conv<i8> direct(options, wider, bias);

  const Dims size = {sizes.axes[0].input, sizes.axes[1].input};
  const i64 pixels = i64{sizes.axes[0].input} * sizes.axes[1].input;
  const GuardedBuffer<i8> input(random.values<i8>(pixels * channels), Guard::kBehind);
  std::vector<i8> in_place = random.values<i8>(pixels * sizes.out_channels);
  std::vector<i8> wanted(in_place.size());
  direct.run_with_residual(input, size, in_place, wanted);
  run_in_turn(2, [&](int id) { layer.run_with_residual(input, size, in_place, in_place, id, 2); });
  EXPECT_EQ(in_place, wanted);
}

}  // namespace
}  // namespace briskgemm::test
