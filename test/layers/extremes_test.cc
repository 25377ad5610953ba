// Dead channels, and scales, weights and inputs at the ends of a float's range.
#include <gtest/gtest.h>
#include <algorithm>
#include <cmath>
#include <vector>

#include "briskgemm/conv.h"
#include "briskgemm/linear.h"
#include "layers/gguf_rounding.h"
#include "layers/layer.h"
#include "layers/model.h"
#include "support/each_target.h"
#include "support/refusal.h"

namespace briskgemm::test {
namespace {

using Floats = std::vector<float>;

using LayerExtremes = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(LayerExtremes);

// Runs `weights`, which have a depth of 4, as a Linear and as a Conv of 2 taps.
template <class In, class Out>
testing::AssertionResult both_match(const LinearOptions& options, const RandomWeights& weights,
                                    Random& random) {
  const std::vector<In> input = random.values<In>(4);
  const std::vector<int> centred = weights.centred();
  std::vector<i64> sums(options.out_features);
  for (std::size_t i = 0; i < centred.size(); ++i) {
    sums[i / 4] += i64{input[i % 4] - options.input.zero_point} * centred[i];
  }
  std::vector<Out> residual = random_activations<Out>(random, sums.size());
  if constexpr (std::is_same_v<Out, float>) {
    if (random.one_in(2)) std::ranges::fill(residual, 0);
  }
  std::vector<Out> output(sums.size());
  Linear<In, Out>(options, weights.quantized(), weights.bias)
      .run_with_residual(input, residual, output);
  if (auto result = matches(output, sums, weights, options, residual); !result) return result;

  const ConvOptions conv{.in_channels = 2,
                         .out_channels = options.out_features,
                         .kernel = {2},
                         .activation = options.activation,
                         .input = options.input,
                         .output = options.output,
                         .residual = options.residual};
  Conv<In, Out>(conv, weights.quantized(), weights.bias)
      .run_with_residual(input, {2}, residual, output);
  return matches(output, sums, weights, options, residual);
}

// Every other channel has `scale`. Of those, every other one has no weights left either.
RandomWeights with_dead_channels(Random& random, int channels, float scale) {
  RandomWeights weights(random, channels, 4);
  for (i64 j = 0; j < channels; j += 2) {
    weights.scales[j] = scale;
    if (j % 4 != 0) continue;
    std::fill_n(&weights.values[j * 4], 4,
                weights.zero_points.empty() ? 0 : weights.zero_points[j]);
  }
  return weights;
}

TEST_P(LayerExtremes, DeadChannelsGiveTheirBiasResidualAndActivation) {
  Random random;
  for_each_static_class([&]<class In, class Out>(In, Out) {
    for (const float scale : {0.0F, 1e-45F, 1e-39F, 2e-38F, 1e-35F, 1e-25F}) {
      for (int trial = 0; trial < 4; ++trial) {
        const LinearOptions options{.in_features = 4,
                                    .out_features = 21,
                                    .activation = random_activation(random),
                                    .input = random_quantization<In>(random, 1),
                                    .output = random_quantization<Out>(random, 5),
                                    .residual = random_quantization<Out>(random, 2)};
        ASSERT_TRUE((both_match<In, Out>(options, with_dead_channels(random, 21, scale), random)))
            << "with scale " << scale;
      }
    }
  });
}

TEST_P(LayerExtremes, ChannelsWithVanishedWeightsGiveTheirBias) {
  const Floats weights = {0, 0, 1e-42F, -1e-42F, 1e-36F, 1e-37F, 1e-12F, 0};
  const Floats bias = {-3, 5, 2, -1};
  std::vector<i8> bytes(4);
  Linear<u8, i8>({.in_features = 2, .out_features = 4, .input = {0.001F, 3}, .output = {0.25F, 1}},
                 weights, bias)
      .run(std::vector<u8>{255, 0}, bytes);
  EXPECT_EQ(bytes, (std::vector<i8>{-11, 21, 9, -3}));

  const Floats input = {1, 2};
  Floats output(4);
  for (const WeightType type : kLayerWeightTypes) {
    Linear({.in_features = 2, .out_features = 4, .weight_type = type}, weights, bias)
        .run(input, output);
    EXPECT_EQ(output, bias);
  }
  Linear({.in_features = 2, .out_features = 4},
         QuantizedWeights{std::vector<i8>(8, 5), Floats{0, 1e-45F, 1e-39F, 1e-30F}}, bias)
      .run(input, output);
  EXPECT_EQ(output, bias);
}

TEST(LayerExtreme, ChannelsOfZerosStayOnTheFastPath) {
  using detail::Element;
  const std::vector<i8> values = {0, 0, 3, 4};
  const Floats bias = {1e6F, 1};
  const auto needs_care = [&](Element input, Element output, const detail::LayerSource& source) {
    LinearOptions options{.in_features = 2, .out_features = 2};
    if (input != Element::kFloat) options.input = {0.01F, 7};
    if (output != Element::kFloat) options.output = {0.1F, 9};
    const detail::LayerClass type{.conv = false, .input = input, .output = output};
    return (*detail::make_layer(type, options, source)).epilogue.lowered().needs_care;
  };
  for (const float scale : {0.0F, 1e-45F, 2e-38F}) {
    const Floats scales = {scale, 0.5F};
    for (const Element output : {Element::kFloat, Element::kUint8}) {
      EXPECT_FALSE(needs_care(Element::kUint8, output, {QuantizedWeights{values, scales}, bias}));
      EXPECT_FALSE(needs_care(Element::kUint8, output, {QuantizedWeights{values, scales}, {}}));
    }
  }
  const Floats reals = {0, 0, 3, 4};
  EXPECT_FALSE(needs_care(Element::kFloat, Element::kFloat, {Span<const float>(reals), bias}));
}

// The results are about 2^result_exponent, whatever the input's and the weights' scales are.
template <class Out>
testing::AssertionResult scaled_layer_matches(int input_exponent, int result_exponent,
                                              const Activation& activation, Random& random) {
  const auto scaled = [](Quantization quantization, int exponent) {
    quantization.scale = std::ldexp(quantization.scale, exponent);
    return quantization;
  };
  const LinearOptions options{
      .in_features = 4,
      .out_features = 19,
      .activation = activation,
      .input = scaled(random_quantization<u8>(random, 1), input_exponent),
      .output = scaled(random_quantization<Out>(random, 5), result_exponent),
      .residual = scaled(random_quantization<Out>(random, 2), result_exponent)};
  RandomWeights weights(random, options.out_features, 4);
  for (float& scale : weights.scales) scale = std::ldexp(scale, result_exponent - input_exponent);
  for (float& bias : weights.bias) bias = std::ldexp(bias, result_exponent);
  return both_match<u8, Out>(options, weights, random);
}

TEST_P(LayerExtremes, StaticScalesOfAnySizeAreRight) {
  Random random;
  for (const int input : {-135, -120, -70, 0, 70, 120}) {
    for (const int result : {-135, -118, -70, 0, 70, 120}) {
      if (std::abs(result - input) > 132) continue;  // No float could be the weights' scale.
      SCOPED_TRACE(testing::Message() << "input 2^" << input << ", result 2^" << result);
      EXPECT_TRUE(scaled_layer_matches<i8>(input, result, Activation::relu(), random));
      if (result < -126) continue;
      EXPECT_TRUE(scaled_layer_matches<float>(input, result, {}, random));
      if (result < -100) continue;
      EXPECT_TRUE(scaled_layer_matches<i8>(input, result, Activation::leaky_relu(0.5F), random));
    }
  }
}

TEST(LayerExtreme, ScalesThatNoFloatCanBridgeAreRefused) {
  const std::vector<i8> values = {1};
  const auto refused = [&](const LinearOptions& options, float scale, float bias,
                           std::string_view cause) {
    return refuses(
        [&] { Linear<u8>(options, QuantizedWeights{values, Floats{scale}}, Floats{bias}); },
        {cause});
  };
  LinearOptions options{.in_features = 1, .out_features = 1, .input = {1}, .output = {1e-40F}};
  EXPECT_TRUE(refused(options, 1, 0, "input.scale * a weight scale / output.scale"));
  EXPECT_TRUE(refused(options, 0, 1, "a bias / output.scale"));
  options.activation = Activation::tanh();
  EXPECT_TRUE(refused(options, 1e-42F, 0, "too small for an activation function"));
  EXPECT_TRUE(refused(options, 1, 0, "1 / output.scale"));
}

TEST_P(LayerExtremes, ASumPastInt32IsRight) {
  for (const int depth : {33025, 33026, 65792}) {
    const std::vector<i8> values(depth, 127);
    Floats output(1);
    Linear<u8, float>({.in_features = depth, .out_features = 1, .input = {1, 0}},
                      QuantizedWeights{values, Floats{1}, std::vector<i8>{-128}})
        .run(std::vector<u8>(depth, 255), output);
    EXPECT_EQ(output[0], static_cast<float>(255.0 * 255 * depth));
  }
}

// The error of a row of results, relative to its size.
double error_of_scaled_product(WeightType type, int depth, float input_size, float weight_size) {
  constexpr int kColumns = 40;
  Random random;
  // Between two ordinary rows, which must not matter.
  Floats input = bell_shaped(random, i64{3} * depth, 1);
  for (int k = 0; k < depth; ++k) input[depth + k] *= input_size;
  const Floats weights = bell_shaped(random, i64{kColumns} * depth, weight_size);
  Floats output(i64{3} * kColumns);
  Linear({.in_features = depth, .out_features = kColumns, .weight_type = type}, weights)
      .run(input, output);
  double errors = 0;
  double sizes = 0;
  for (i64 j = 0; j < kColumns; ++j) {
    double exact = 0;
    for (int k = 0; k < depth; ++k) exact += double{input[depth + k]} * weights[j * depth + k];
    errors += std::pow(output[kColumns + j] - exact, 2);
    sizes += exact * exact;
  }
  return std::sqrt(errors / sizes);
}

TEST_P(LayerExtremes, FloatInputsAndWeightsOfAnySizeAreRight) {
  constexpr std::array kSizes = {1e-41F, 2e-38F, 1e-30F, 1e-18F, 1e-3F, 1e3F, 1e17F, 1e30F, 5e37F};
  for (const WeightType type :
       {WeightType::kInt8, WeightType::kInt8Blocks, WeightType::kInt4Blocks}) {
    for (const float input : kSizes) {
      for (const float weight : kSizes) {
        const double product = double{input} * weight;
        if (product < 1e-38 || product > 1e36) continue;
        for (const int depth : {20, 300}) {
          EXPECT_LT(error_of_scaled_product(type, depth, input, weight),
                    type == WeightType::kInt4Blocks ? 0.15 : 0.025)
              << "type " << static_cast<int>(type) << ", K " << depth << ", input of " << input
              << ", weights of " << weight;
        }
      }
    }
  }
}

}  // namespace
}  // namespace briskgemm::test
