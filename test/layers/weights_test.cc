// What a layer makes of its weights, seen through read_row() and save().
#include <gtest/gtest.h>
#include <algorithm>
#include <cfenv>
#include <cmath>
#include <vector>

#include "briskgemm/conv.h"
#include "briskgemm/detail/half.h"
#include "briskgemm/linear.h"
#include "layers/gguf_rounding.h"
#include "support/each_target.h"
#include "support/layer_trial.h"

namespace briskgemm::test {
namespace {

using Floats = std::vector<float>;

constexpr std::array kBlockTypes = {WeightType::kInt4Blocks, WeightType::kInt8Blocks};

LinearOptions options_for(WeightType type, int depth, int columns) {
  return {.in_features = depth, .out_features = columns, .weight_type = type};
}

template <class Layer>
Floats read_back(const Layer& layer) {
  const GuardedBuffer<float> row(layer.options().in_features);
  Floats weights;
  for (int j = 0; j < layer.options().out_features; ++j) {
    layer.read_row(j, row);
    weights.insert(weights.end(), row.begin(), row.end());
  }
  return weights;
}

Floats reals_of(const IntegerWeights& weights) {
  Floats reals(weights.values.size());
  for (i64 i = 0; i < std::ssize(reals); ++i) {
    reals[i] = weights.real(i / weights.depth, i % weights.depth);
  }
  return reals;
}

double squared_error(const Floats& got, const Floats& want, i64 first, i64 count) {
  double sum = 0;
  for (i64 i = first; i < first + count; ++i) sum += std::pow(double{got[i]} - want[i], 2);
  return sum;
}

double relative_error(const Floats& got, const Floats& want) {
  const i64 count = std::ssize(want);
  return std::sqrt(squared_error(got, want, 0, count) /
                   squared_error(Floats(count), want, 0, count));
}

using LayerWeights = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(LayerWeights);

TEST_P(LayerWeights, IntegersAreHeldWithoutLoss) {
  Random random;
  for (int trial = 0; trial < 100; ++trial) {
    const LinearCase linear{.columns = random.between(1, 70),
                            .depth = random.between(1, 200),
                            .type = kBlockTypes.at(trial % 2),
                            .source = WeightSource::kBlocks,
                            .block_size = 32 * random.between(1, 5),
                            .float_scales = random.one_in(2),
                            .zero_points = random.one_in(2)};
    const IntegerWeights weights = random_integer_weights(linear, random);
    const GuardedBuffer<i8> values(weights.values);
    const GuardedBuffer<float> scales(weights.scales);
    const GuardedBuffer<i8> zero_points(weights.zero_points);
    const Linear layer(options_for(linear.type, linear.depth, linear.columns),
                       BlockWeights{values, scales, linear.block_size, zero_points});
    ASSERT_EQ(read_back(layer), reals_of(weights)) << "in trial " << trial;
  }
}

TEST_P(LayerWeights, ChannelsAreHeldWithoutLoss) {
  Random random;
  for (const bool zero_points : {false, true}) {
    const LinearCase linear{
        .source = WeightSource::kQuantized, .float_scales = true, .zero_points = zero_points};
    IntegerWeights weights = random_integer_weights(linear, random);
    const auto expect_held = [&](const QuantizedWeights& given) {
      LinearOptions options = options_for(WeightType::kInt8, linear.depth, linear.columns);
      EXPECT_EQ(read_back(Linear(options, given)), reals_of(weights));
      options.input = {1, 0};
      EXPECT_EQ(read_back(Linear<u8, float>(options, given)), reals_of(weights));
    };
    expect_held(weights.as_channels());
    std::ranges::fill(weights.scales, 0.3F);
    std::ranges::fill(weights.zero_points, -7);
    expect_held({weights.values, Floats{0.3F}, std::vector<i8>(zero_points ? 1 : 0, -7)});
  }
}

TEST_P(LayerWeights, GgufBytesAreReadFromAnyAddress) {
  Random random;
  for (const WeightType type : kBlockTypes) {
    const LinearCase linear{.depth = 96, .type = type, .source = WeightSource::kGguf};
    const IntegerWeights weights = random_integer_weights(linear, random);
    const LinearOptions options = options_for(type, linear.depth, linear.columns);
    std::vector<u8> bytes = weights.as_gguf();
    const std::vector<u8> saved = Linear(options, weights.as_blocks()).save();
    EXPECT_EQ(Linear(options, GgufWeights{GuardedBuffer<u8>(bytes)}).save(), saved);
    bytes.insert(bytes.begin(), 0);
    EXPECT_EQ(Linear(options, GgufWeights{{&bytes[1], bytes.size() - 1}}).save(), saved);
  }
}

TEST(LayerWeight, AQ4BlockHasItsFirstHalfInTheLowNibbles) {
  std::vector<u8> block(18, 0x88);
  block[0] = 0x00;  // The scale is -0.5.
  block[1] = 0xb8;
  block[2] = 0xf0;
  block[17] = 0x69;
  Floats want(32);
  want[0] = 4;
  want[16] = -3.5F;
  want[15] = -0.5F;
  want[31] = 1;
  EXPECT_EQ(read_back(Linear(options_for(WeightType::kInt4Blocks, 32, 1), GgufWeights{block})),
            want);
}

TEST_P(LayerWeights, NoBlockHasMoreErrorThanInGguf) {
  Random random;
  for (int trial = 0; trial < 40; ++trial) {
    const int bits = trial % 2 == 0 ? 4 : 8;
    const int depth = random.between(1, 150);
    const int columns = random.between(1, 70);
    Floats weights = bell_shaped(random, i64{depth} * columns, random.pick({0.002F, 0.05F, 30.0F}));
    for (float& weight : weights) {
      if (trial % 3 == 0) weight = std::abs(weight);
      if (random.one_in(50)) weight *= 10;
    }
    const Floats ours =
        read_back(Linear(options_for(kBlockTypes.at(trial % 2), depth, columns), weights));
    const Floats theirs = round_as_gguf(weights, depth, bits);
    for (i64 row = 0; row < columns; ++row) {
      for (i64 k = 0; k < depth; k += 32) {
        const i64 first = row * depth + k;
        const i64 count = std::min<i64>(32, depth - k);
        // The second term is the rounding of a float.
        ASSERT_LE(squared_error(ours, weights, first, count),
                  squared_error(theirs, weights, first, count) * 1.0001 +
                      squared_error(Floats(weights.size()), weights, first, count) * 1e-13)
            << bits << " bits, at " << first << " in trial " << trial;
      }
    }
  }
}

TEST_P(LayerWeights, TheSearchForScalesPays) {
  Random random;
  const Floats weights = bell_shaped(random, i64{256} * 64, 0.05F);
  for (const int bits : {4, 8}) {
    const Floats ours = read_back(Linear(options_for(kBlockTypes.at(bits / 8), 256, 64), weights));
    EXPECT_LT(relative_error(ours, weights),
              0.97 * relative_error(round_as_gguf(weights, 256, bits), weights));
  }
}

TEST_P(LayerWeights, WhatGgufHasRoundedIsNotRoundedAgain) {
  Random random;
  for (const int bits : {4, 8}) {
    Floats weights = round_as_gguf(bell_shaped(random, i64{64} * 40, 0.05F), 64, bits);
    std::fill_n(weights.begin() + 96, 32, 0);
    EXPECT_EQ(read_back(Linear(options_for(kBlockTypes.at(bits / 8), 64, 40), weights)), weights);
  }
}

TEST_P(LayerWeights, FloatTypesRoundToNearest) {
  Random random;
  const Floats weights = random.values<float>(i64{45} * 70, -2, 2);
  for (const WeightType type :
       {WeightType::kFloat16, WeightType::kBfloat16, WeightType::kFloat32}) {
    Floats want = weights;
    for (float& weight : want) weight = round_to_type(type, weight);
    EXPECT_EQ(read_back(Linear(options_for(type, 45, 70), weights)), want);
  }
}

TEST_P(LayerWeights, KeepTheirPrecisionAtAnyMagnitude) {
  struct Precision {
    WeightType type;
    double error;
  };
  Random random;
  for (const auto [type, error] :
       {Precision{WeightType::kInt8, 0.011}, Precision{WeightType::kInt8Blocks, 0.006},
        Precision{WeightType::kInt4Blocks, 0.1}}) {
    for (const float size : {1e-41F, 1e-37F, 1e-20F, 1e-7F, 1e-4F, 1.0F, 1e5F, 1e20F, 5e37F}) {
      for (const int depth : {31, 200, 1024}) {
        const Floats weights = bell_shaped(random, i64{depth} * 20, size);
        const Floats got = read_back(Linear(options_for(type, depth, 20), weights));
        EXPECT_LT(relative_error(got, weights), error)
            << "type " << static_cast<int>(type) << ", size " << size << ", depth " << depth;
      }
    }
  }
}

TEST_P(LayerWeights, AreTheSameBytesOnEveryTarget) {
  Random random;
  for (const WeightType type : kLayerWeightTypes) {
    for (const float size : {1e-9F, 0.1F}) {
      const Floats weights = bell_shaped(random, i64{333} * 50, size);
      force_target(Target::kPortable);
      const std::vector<u8> portable = Linear(options_for(type, 333, 50), weights).save();
      force_target(GetParam());
      EXPECT_TRUE(Linear(options_for(type, 333, 50), weights).save() == portable);
    }
  }
}

TEST(LayerWeight, TheCallersRoundingModeChangesNothing) {
  Random random;
  const Floats weights = bell_shaped(random, i64{70} * 20, 0.1F);
  for (const WeightType type : kLayerWeightTypes) {
    const Linear usual(options_for(type, 70, 20), weights);
    std::fesetround(FE_UPWARD);
    const Linear upward(options_for(type, 70, 20), weights);
    const Floats read_upward = read_back(upward);
    std::fesetround(FE_TONEAREST);
    EXPECT_TRUE(upward.save() == usual.save());
    EXPECT_EQ(read_upward, read_back(usual));
  }
}

TEST_P(LayerWeights, SixteenBitSourcesGiveWhatTheirFloatsGive) {
  constexpr int kDepth = 45;
  constexpr int kColumns = 70;
  Random random;
  const auto expect_same = [&]<class Source>(const Source& source, const Floats& widened) {
    for (const WeightType type : kLayerWeightTypes) {
      const LinearOptions options = options_for(type, kDepth, kColumns);
      EXPECT_TRUE(Linear(options, source).save() == Linear(options, widened).save());
    }
    const ConvOptions conv{
        .in_channels = kDepth / 3, .out_channels = kColumns, .kernel = {3}, .input = {1, 0}};
    using Layer = Conv<u8, float>;
    EXPECT_TRUE(Layer(conv, source).save() == Layer(conv, widened).save());
  };
  Floats weights = bell_shaped(random, i64{kDepth} * kColumns, 0.01F);
  const GuardedBuffer<u16> bits(weights.size());
  std::ranges::transform(weights, bits.begin(), [](float x) { return detail::to_half(x, true); });
  for (float& weight : weights) weight = round_to_type(WeightType::kFloat16, weight);
  expect_same(Float16Weights{bits}, weights);
  for (float& weight : weights) weight = round_to_type(WeightType::kBfloat16, weight);
  std::ranges::transform(weights, bits.begin(), [](float x) { return detail::bits_of(x) >> 16; });
  expect_same(Bfloat16Weights{bits}, weights);
}

TEST(LayerWeight, FourBitsCostUnder4Point6) {
  constexpr int kSize = 576;
  Random random;
  const LinearOptions options = options_for(WeightType::kInt4Blocks, kSize, kSize);
  const auto bits_per_weight = [](const Linear<>& layer) {
    EXPECT_EQ(layer.size_bytes(), layer.save().size());
    return 8.0 * static_cast<double>(layer.size_bytes()) / kSize / kSize;
  };
  EXPECT_LT(bits_per_weight({options, bell_shaped(random, i64{kSize} * kSize, 0.02F)}), 4.51);
  IntegerWeights weights = random_integer_weights(
      {.columns = kSize, .depth = kSize, .type = WeightType::kInt4Blocks}, random);
  EXPECT_LT(bits_per_weight({options, weights.as_blocks()}), 4.51);
  EXPECT_LT(bits_per_weight({options, weights.as_blocks(), Floats(kSize, 1)}), 4.6);
  weights.scales.back() = 0.1F;
  EXPECT_GT(bits_per_weight({options, weights.as_blocks()}), 5);
}

}  // namespace
}  // namespace briskgemm::test
