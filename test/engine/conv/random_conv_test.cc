// Convolution against the oracle, on geometries drawn at random.
#include <gtest/gtest.h>
#include <algorithm>

#include "fbgemm/Fbgemm.h"
#include "support/conv_trial.h"
#include "support/each_target.h"

namespace briskgemm::test {
namespace {

using RandomConvolution = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(RandomConvolution);

constexpr StageCase kUnfused = {.kind = Stage::kFloat, .wrapped = true};

Axis random_axis(Random& random, int most_input, bool transposed) {
  while (true) {
    Axis axis = {.input = random.one_in(5) ? random.between(1, 3) : random.between(1, most_input),
                 .kernel = random.pick({1, 2, 3, 3, 3, 4, 5, 7, random.between(6, 17)}),
                 .stride = random.pick({1, 1, 1, 2, 2, 3, 5}),
                 .dilation = random.pick({1, 1, 1, 2, 3})};
    const int reach = axis.dilation * (axis.kernel - 1) + 1;
    const bool uneven = random.one_in(2);
    axis.pad_before =
        uneven ? random.between(0, reach + 1) : random.pick({0, reach / 2, reach / 2});
    axis.pad_after = uneven ? random.between(0, reach + 1) : axis.pad_before;
    if (transposed) axis.output_pad = random.between(0, std::max(axis.stride, axis.dilation) - 1);
    if (transposed ? output_size(axis, true) > 0
                   : axis.input + axis.pad_before + axis.pad_after >= reach) {
      return axis;
    }
  }
}

// What the oracle spends on `conv`, in multiply-adds or their equal.
i64 cost(const ConvCase& conv) {
  i64 pixels = conv.batch;
  i64 taps = 1;
  for (const Axis& axis : conv.axes) {
    pixels *= output_size(axis, conv.transposed);
    taps *= axis.kernel;
  }
  const i64 per_tap = i64{conv.in_channels} * (conv.out_channels / conv.groups + 4) + 40;
  return pixels * (taps * per_tap + i64{60} * conv.out_channels);
}

using DrawChannels = std::function<Channels(Random&)>;

// A small layer of one to three dimensions.
ConvCase random_layer(Random& random, const DrawChannels& draw) {
  ConvCase conv = {.axes = std::vector<Axis>(random.pick({1, 2, 2, 2, 3})),
                   .transposed = random.one_in(4)};
  do {
    const Channels channels = draw(random);
    conv.batch = random.pick({1, 1, 2, 3});
    conv.groups = channels.groups;
    conv.in_channels = channels.in();
    conv.out_channels = channels.out();
    for (Axis& axis : conv.axes) {
      axis = random_axis(random, conv.axes.size() == 1 ? 90 : 20, conv.transposed);
    }
  } while (cost(conv) > 4'000'000);
  return conv;
}

void check_random_layers(int rounds, const DrawChannels& draw, Door door = Door::kFbgemmConv) {
  Random random;
  for (int round = 0; round < rounds; ++round) {
    ConvCase conv = random_layer(random, draw);
    conv.door = door;
    conv.stage = random_stage(random, door == Door::kIm2Col ? Stage::kDoNothing : Stage::kBytes);
    conv.stage.wrapped =
        door == Door::kIm2Col && conv.stage.kind != Stage::kDoNothing && random.one_in(3);
    if (random.one_in(8)) conv.stage = kUnfused;
    conv.guard = random.one_in(3) ? Guard::kBefore : Guard::kBehind;
    if (random.one_in(8)) conv.blocking = fbgemm::BlockingFactors{3, 32, 16, 4, 7, 32, 32};
    ASSERT_TRUE(is_right(conv_trial(conv), {random.pick({1, 1, 2, 3, 7})})) << "round " << round;
  }
}

TEST_P(RandomConvolution, DenseLayers) {
  check_random_layers(120, [](Random& r) {
    return Channels{1, r.pick({r.between(5, 40), 16, 64}),
                    r.pick({r.between(1, 4), r.between(5, 140)})};
  });
}

// Their columns run along the depth, one tap after another.
TEST_P(RandomConvolution, DeepLayersWithFewOutputs) {
  check_random_layers(80, [](Random& r) {
    return Channels{r.pick({1, 1, 3}), r.pick({64, r.between(5, 21), r.between(22, 200)}),
                    r.pick({r.between(1, 4), r.between(5, 8), 18})};
  });
}

TEST_P(RandomConvolution, FirstLayers) {
  check_random_layers(80, [](Random& r) { return Channels{1, r.between(1, 4), r.between(1, 70)}; });
}

// Without VNNI, each pixel's runs are widened by themselves.
TEST_P(RandomConvolution, OddChannelsAndManyOutputs) {
  check_random_layers(
      60, [](Random& r) { return Channels{1, r.pick({3, 5, 6, 15, 26}), r.between(33, 70)}; });
}

TEST_P(RandomConvolution, DepthwiseLayers) {
  check_random_layers(160, [](Random& r) {
    return Channels{r.pick({r.between(2, 20), r.between(21, 150), 8 * r.between(1, 18)}), 1, 1};
  });
}

// With enough pixels, they take a piece of a line as one row.
TEST_P(RandomConvolution, DepthwiseLayersWithFewChannels) {
  Random random;
  for (int round = 0; round < 40; ++round) {
    ConvCase conv = {.batch = random.between(1, 2), .transposed = random.one_in(5)};
    conv.groups = conv.in_channels = conv.out_channels = random.between(2, 7);
    do {
      conv.axes = {random_axis(random, 60, conv.transposed),
                   random_axis(random, 300, conv.transposed)};
    } while (conv.axes[1].stride > 1 || cost(conv) > 6'000'000 || cost(conv) < 1'500'000);
    conv.stage = random_stage(random, Stage::kBytes);
    conv.guard = random.one_in(2) ? Guard::kBefore : Guard::kBehind;
    ASSERT_TRUE(is_right(conv_trial(conv), {random.pick({1, 1, 2, 3})})) << "round " << round;
  }
}

TEST_P(RandomConvolution, ChannelMultipliers) {
  check_random_layers(80, [](Random& r) {
    return Channels{r.between(2, 40), 1, r.pick({2, 2, 3, 4, 8, r.between(5, 20)})};
  });
}

TEST_P(RandomConvolution, SmallGroups) {
  check_random_layers(120, [](Random& r) {
    const int inputs = r.pick({2, 4, 8, 16});
    return Channels{r.between(2, 160 / inputs), inputs,
                    r.one_in(3) ? r.pick({1, 2, 4, 8, 16}) : inputs};
  });
}

// Kernels that slide along a line need as many outputs as inputs and a small stride, which the
// draws above seldom give together.
TEST_P(RandomConvolution, SlidingLayers) {
  Random random;
  for (int round = 0; round < 150; ++round) {
    ConvCase conv = {.batch = random.between(1, 2)};
    do {
      const int inputs = random.pick({1, 1, 4, 8, 16});
      conv.groups = random.between(2, 150 / inputs);
      conv.in_channels = conv.out_channels = conv.groups * inputs;
      conv.axes.resize(random.pick({1, 2, 2, 2, 3}));
      for (Axis& axis : conv.axes) {
        const int most_input = &axis == &conv.axes.back() ? random.pick({20, 60, 1200}) : 8;
        do {
          axis = random_axis(random, most_input, false);
        } while (axis.kernel > 7 || axis.stride > 3);
      }
      if (random.one_in(6)) {
        const int kernel = random.between(8, 33);
        conv.axes.back() = {.input = random.between(1, 40),
                            .kernel = kernel,
                            .pad_before = kernel / 2,
                            .pad_after = kernel / 2};
      }
    } while (cost(conv) > 4'000'000);
    conv.stage = random_stage(random, Stage::kBytes);
    if (random.one_in(2)) conv.stage.b_zero_points = WeightZeroPoints::kZero;
    conv.guard = random.one_in(2) ? Guard::kBefore : Guard::kBehind;
    ASSERT_TRUE(is_right(conv_trial(conv), {random.pick({1, 2, 3, 7, 50})})) << "round " << round;
  }
}

TEST_P(RandomConvolution, OddGroups) {
  check_random_layers(
      100, [](Random& r) { return Channels{r.between(2, 9), r.between(2, 26), r.between(1, 26)}; });
}

// Each vector of their lanes takes steps from several vectors of a pixel.
TEST_P(RandomConvolution, GroupsWithFewOutputs) {
  check_random_layers(
      80, [](Random& r) { return Channels{r.between(2, 40), r.between(2, 66), r.between(1, 4)}; });
}

TEST_P(RandomConvolution, LayersThroughIm2Col) {
  check_random_layers(
      120,
      [](Random& r) { return Channels{r.pick({1, 1, 2, 5}), r.between(1, 20), r.between(1, 40)}; },
      Door::kIm2Col);
}

// Images of several blocks each way, so that blocks, lines and thread shares all cut across each
// other. Few channels keep the oracle quick.
TEST_P(RandomConvolution, LargeImages) {
  Random random;
  for (int round = 0; round < 14; ++round) {
    ConvCase conv = {.batch = random.between(1, 2), .transposed = random.one_in(5)};
    do {
      conv.groups = random.pick({1, 1, random.between(2, 9), random.between(10, 300)});
      conv.in_channels = conv.groups * random.pick({1, 1, 2, 3, 4, 8, 16, 70});
      conv.out_channels = random.one_in(2) ? conv.in_channels : conv.groups * random.between(1, 5);
      conv.axes.resize(random.pick({1, 2, 2, 2, 3}));
      for (Axis& axis : conv.axes) {
        axis = random_axis(random, random.pick({10, 100, 3000}), conv.transposed);
      }
    } while (cost(conv) > 25'000'000 || cost(conv) < 8'000'000);
    conv.stage = random.one_in(4) ? kUnfused : random_stage(random, Stage::kBytes);
    ASSERT_TRUE(is_right(conv_trial(conv), {random.pick({1, 1, 2, 5})}));
  }
}

// With inputs of 7 bits, pairs of products fit 16 bits. Whichever thread reads the one larger pixel
// must notice it.
TEST_P(RandomConvolution, LayersWithOneLargePixel) {
  Random random;
  for (int round = 0; round < 150; ++round) {
    ConvCase conv = random_layer(random, [](Random& r) {
      const int inputs = r.pick({1, 2, 4, 9, 16});
      return Channels{r.pick({1, 3, 20}), inputs, r.pick({inputs, inputs, 3, 17})};
    });
    int pixels = conv.batch;
    for (const Axis& axis : conv.axes) pixels *= axis.input;
    const int large = random.between(0, pixels - 1);
    conv.stage = {
        .kind = Stage::kFloat,
        .b_zero_points = random.pick({WeightZeroPoints::kZero, WeightZeroPoints::kRandom})};
    conv.input = [&](i64 at) {
      return at / conv.in_channels == large ? 255 : 127 - static_cast<int>(at % 5);
    };
    conv.weight = [](i64 at) { return 127 - static_cast<int>(at % 7); };
    ASSERT_TRUE(is_right(conv_trial(conv), {random.pick({1, 2, 5, 16, 100})})) << "pixel " << large;
  }
}

}  // namespace
}  // namespace briskgemm::test
