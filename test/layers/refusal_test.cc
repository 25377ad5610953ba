// Every way to misuse a layer is refused, with the cause named and nothing written.
#include "support/refusal.h"

#include <gtest/gtest.h>
#include <cmath>
#include <limits>
#include <type_traits>
#include <vector>

#include "base/numbers.h"
#include "briskgemm/conv.h"
#include "briskgemm/gated_linear.h"
#include "briskgemm/linear.h"
#include "support/layer_oracle.h"
#include "support/short_names.h"

namespace briskgemm::test {
namespace {

using Floats = std::vector<float>;
using Bytes = std::vector<u8>;
using Words = std::initializer_list<std::string_view>;

constexpr int kIntMax = std::numeric_limits<int>::max();
constexpr LinearOptions kStatic{
    .in_features = 3, .out_features = 2, .input = {1, 0}, .output = {1, 0}};

static_assert(!std::is_convertible_v<const Floats&, Span<float>>);
static_assert(!std::is_convertible_v<std::vector<i8>&, Span<const u8>>);
static_assert(!std::is_convertible_v<float*, Span<float>>);

template <class Bytes>
concept Viewable = requires(Bytes bytes) { Linear<>::view(std::forward<Bytes>(bytes)); };
static_assert(Viewable<Bytes&> && !Viewable<Bytes>);

ConvOptions conv_options() {
  return {.in_channels = 2, .out_channels = 4, .kernel = {3, 3}, .input = {1}, .output = {1}};
}

template <class Field>
testing::AssertionResult refuses_option(Field LinearOptions::* field,
                                        std::type_identity_t<Field> value, Words words) {
  LinearOptions options = kStatic;
  options.*field = value;
  return refuses([&] { return Linear<u8, i8>(options, Floats(6)); }, words);
}

template <class Field>
testing::AssertionResult refuses_option(Field ConvOptions::* field,
                                        std::type_identity_t<Field> value, Words words) {
  ConvOptions options = conv_options();
  options.*field = value;
  return refuses([&] { return Conv<>(options, Floats(72)); }, words);
}

testing::AssertionResult refuses_linear(const LinearOptions& options, Span<const float> weights,
                                        Span<const float> bias, Words words) {
  return refuses([&] { return Linear(options, weights, bias); }, words);
}

TEST(LayerRefusal, LinearOptions) {
  using O = LinearOptions;
  EXPECT_TRUE(refuses_option(&O::in_features, 0, {"in_features is 0"}));
  EXPECT_TRUE(refuses_option(&O::in_features, 65793, {"in_features is 65793", "65792"}));
  EXPECT_TRUE(refuses_option(&O::out_features, -2, {"out_features is -2"}));
  EXPECT_TRUE(refuses_option(&O::weight_type, WeightType::kFloat16, {"weight_type", "kInt8"}));
  EXPECT_TRUE(refuses_option(&O::weight_type, WeightType{9}, {"weight_type is 9"}));
  EXPECT_TRUE(refuses_option(&O::activation, Activation::clamp(2, 1), {"activation.min is 2"}));
  EXPECT_TRUE(refuses_option(&O::activation, Activation::clamp(0, std::nanf("")), {"max is nan"}));
  EXPECT_TRUE(refuses_option(&O::weight_type, WeightType::kInt4Blocks, {"kInt4Blocks", "kInt8"}));
  EXPECT_TRUE(refuses_option(&O::activation, {ActivationFunction{8}}, {"function is 8"}));
  EXPECT_TRUE(refuses_option(&O::activation, Activation::leaky_relu(kInfinity), {"slope is inf"}));
  EXPECT_TRUE(refuses_option(&O::activation, {.slope = 2}, {"slope is 2", "kLeakyRelu"}));
  for (const float scale : {0.0F, -1.0F, kInfinity, std::nanf("")}) {
    EXPECT_TRUE(refuses_option(&O::input, {scale, 0}, {"input.scale"}));
    EXPECT_TRUE(refuses_option(&O::output, {scale, 0}, {"output.scale"}));
    EXPECT_TRUE(refuses_option(&O::residual, {scale, 1}, {"residual.scale"}));
  }
  EXPECT_TRUE(refuses_option(&O::input, {1, -1}, {"input.zero_point is -1"}));
  EXPECT_TRUE(refuses_option(&O::output, {1, 128}, {"output.zero_point is 128"}));
  EXPECT_TRUE(refuses_option(&O::residual, {1, -129}, {"residual.zero_point is -129"}));
  EXPECT_TRUE(refuses_linear(kStatic, Floats(6), {}, {"input", "floats take no quantization"}));
  EXPECT_TRUE(refuses_linear({kIntMax, kIntMax, WeightType::kFloat32}, {}, {}, {"of weights"}));
  const O far_apart{.in_features = 3, .out_features = 2, .input = {1e30F}, .output = {1e-30F}};
  EXPECT_TRUE(refuses([&] { return Linear<u8>(far_apart, Floats(6, 1)); }, {"beyond a float"}));
}

TEST(LayerRefusal, ConvOptions) {
  using O = ConvOptions;
  EXPECT_TRUE(refuses_option(&O::in_channels, 0, {"in_channels is 0"}));
  EXPECT_TRUE(refuses_option(&O::in_channels, 8000, {"72000", "65792"}));
  EXPECT_TRUE(refuses_option(&O::out_channels, 0, {"out_channels is 0"}));
  EXPECT_TRUE(refuses_option(&O::out_channels, 5, {"weights has 72", "90"}));
  EXPECT_TRUE(refuses_option(&O::groups, 0, {"groups is 0"}));
  EXPECT_TRUE(refuses_option(&O::kernel, {}, {"kernel is 0"}));
  EXPECT_TRUE(refuses_option(&O::kernel, {3, 0}, {"kernel is 0"}));
  EXPECT_TRUE(refuses_option(&O::kernel, {kIntMax, kIntMax}, {"weight count"}));
  EXPECT_TRUE(refuses_option(&O::stride, {2}, {"stride has 1 numbers", "kernel has 2"}));
  EXPECT_TRUE(refuses_option(&O::stride, {1, 0}, {"stride is 0"}));
  EXPECT_TRUE(refuses_option(&O::dilation, {0, 1}, {"dilation is 0"}));
  EXPECT_TRUE(refuses_option(&O::padding, {0, -1}, {"padding is -1"}));
  EXPECT_TRUE(refuses_option(&O::padding_after, {-1, 0}, {"padding_after is -1"}));
  EXPECT_TRUE(refuses_option(&O::output_padding, {1, 0}, {"output_padding", "not transposed"}));
  EXPECT_TRUE(refuses([] { return Dims{1, 2, 3, 4}; }, {"dimensions is 4"}));
  O odd = conv_options();
  odd.out_channels = 3;
  odd.groups = 2;
  EXPECT_TRUE(refuses([&] { return Conv<>(odd, Floats(27)); }, {"groups is 2", "divide"}));
}

TEST(LayerRefusal, Weights) {
  EXPECT_TRUE(refuses_linear({3, 2}, Floats(5), {}, {"weights has 5", "6"}));
  EXPECT_TRUE(refuses_linear({3, 2}, Floats(7), {}, {"weights has 7", "6"}));
  EXPECT_TRUE(refuses_linear({3, 2}, {nullptr, 6}, {}, {"weights is null"}));
  EXPECT_TRUE(refuses_linear({3, 2}, Floats(6), Floats(3), {"bias has 3", "2"}));
  EXPECT_TRUE(refuses_linear({3, 2}, Floats(6), Floats{0, kInfinity}, {"bias[1] is inf"}));
  for (const WeightType type : kLayerWeightTypes) {
    EXPECT_TRUE(refuses_linear({1, 2, type}, Floats{0, std::nanf("")}, {}, {"weights[1] is nan"}));
    EXPECT_TRUE(refuses_linear({2, 1, type}, Floats{0, -kInfinity}, {}, {"weights[1] is -inf"}));
  }
  EXPECT_TRUE(refuses_linear({1, 1, WeightType::kFloat16}, Floats{-65520}, {}, {"kBfloat16"}));
  EXPECT_TRUE(refuses_linear({1, 1, WeightType::kBfloat16}, Floats{3.4e38F}, {}, {"kFloat32"}));
}

// For a layer of 2 rows of `depth`.
template <class Weights>
testing::AssertionResult refuses_weights(WeightType type, int depth, const Weights& weights,
                                         Words words) {
  const LinearOptions options{.in_features = depth, .out_features = 2, .weight_type = type};
  return refuses([&] { return Linear(options, weights); }, words);
}

TEST(LayerRefusal, SixteenBitWeights) {
  const std::vector<u16> bits = {0, 0x7c00, 0, 0xff80};
  for (const WeightType type : kLayerWeightTypes) {
    EXPECT_TRUE(refuses_weights(type, 3, Float16Weights{bits}, {"weights.bits has 4", "6"}));
    EXPECT_TRUE(refuses_weights(type, 1, Bfloat16Weights{bits}, {"weights.bits has 4", "2"}));
    EXPECT_TRUE(refuses_weights(type, 2, Float16Weights{bits}, {"weights[1] is inf"}));
    EXPECT_TRUE(refuses_weights(type, 2, Bfloat16Weights{bits}, {"weights[3] is -inf"}));
  }
}

TEST(LayerRefusal, QuantizedWeights) {
  const std::vector<i8> values(6);
  const auto refused = [](const QuantizedWeights& weights, Words words) {
    return refuses_weights(WeightType::kInt8, 3, weights, words);
  };
  EXPECT_TRUE(refused({std::vector<i8>(5), Floats{1, 1}}, {"weights.values has 5"}));
  EXPECT_TRUE(refused({values, Floats{1, 1, 1}}, {"weights.scales has 3"}));
  EXPECT_TRUE(refused({values, {}}, {"weights.scales has 0"}));
  EXPECT_TRUE(refused({values, Floats{1, -1}}, {"scales[1] is -1"}));
  EXPECT_TRUE(refused({values, Floats{kInfinity}}, {"scales[0] is inf"}));
  EXPECT_TRUE(refused({values, Floats{1}, values}, {"weights.zero_points has 6"}));
  EXPECT_TRUE(refuses_weights(WeightType::kFloat16, 3, QuantizedWeights{values, Floats{1}},
                              {"kFloat16", "QuantizedWeights need kInt8"}));
}

TEST(LayerRefusal, BlockWeights) {
  std::vector<i8> values(80);
  const Floats scales(4);
  const auto refused = [](const BlockWeights& weights, Words words) {
    return refuses_weights(WeightType::kInt4Blocks, 40, weights, words);
  };
  for (const int size : {0, -32, 16, 48}) {
    EXPECT_TRUE(refused({values, scales, size}, {"block_size is", "multiple of 32"}));
  }
  EXPECT_TRUE(refused({std::vector<i8>(79), scales}, {"weights.values has 79", "80"}));
  EXPECT_TRUE(refused({values, scales, 64}, {"weights.scales has 4", "2"}));
  EXPECT_TRUE(refused({values, Floats{0, 0, std::nanf(""), 0}}, {"scales[2] is nan"}));
  EXPECT_TRUE(refused({values, scales, 32, values}, {"weights.zero_points has 80", "4"}));
  EXPECT_TRUE(refuses_weights(WeightType::kInt8, 40, BlockWeights{values, scales},
                              {"is kInt8,", "BlockWeights need kInt4Blocks"}));
  values[77] = 8;
  EXPECT_TRUE(refused({values, scales}, {"values[77] is 8", "-8 to 7"}));
  values[3] = -9;
  EXPECT_TRUE(refused({values, scales}, {"values[3] is -9"}));
}

TEST(LayerRefusal, GgufWeights) {
  Bytes bytes(36);
  const GgufWeights weights{bytes};
  EXPECT_TRUE(refuses_weights(WeightType::kInt8, 32, weights, {"GgufWeights need kInt4Blocks"}));
  EXPECT_TRUE(refuses_weights(WeightType::kInt8Blocks, 32, weights, {"Q8_0", "has 36", "68"}));
  EXPECT_TRUE(refuses_weights(WeightType::kInt4Blocks, 16, weights, {"in_features is 16"}));
  bytes[19] = 0x7c;
  EXPECT_TRUE(refuses_weights(WeightType::kInt4Blocks, 32, weights, {"block 1", "is inf"}));
}

TEST(LayerRefusal, HalvesOfAGatedLayer) {
  const auto floats = [](int in, int out, WeightType type) {
    return Linear({.in_features = in, .out_features = out, .weight_type = type},
                  Floats(i64{in} * out));
  };
  const Linear gate = floats(64, 2, WeightType::kInt4Blocks);
  const auto refused = [](const Linear<>& first, const Linear<>& second, Words words) {
    return refuses([&] { return GatedLinear(first, second); }, words);
  };
  EXPECT_TRUE(refused(gate, floats(65, 2, WeightType::kInt4Blocks), {"in_features", "64", "65"}));
  EXPECT_TRUE(refused(gate, floats(64, 3, WeightType::kInt4Blocks), {"out_features", "2", "3"}));
  EXPECT_TRUE(refused(gate, floats(64, 2, WeightType::kInt8Blocks), {"4-bit", "8-bit"}));
  EXPECT_TRUE(refused(gate, floats(64, 2, WeightType::kFloat16), {"4-bit", "kFloat16"}));
  const std::vector<i8> values(128);
  const Linear with_zero_points(gate.options(),
                                BlockWeights{values, Floats(4), 32, std::vector<i8>(4)});
  EXPECT_TRUE(refused(gate, with_zero_points, {"without zero points", "with zero points"}));
  const Linear rotated = floats(64, 2, WeightType::kInt8);
  EXPECT_TRUE(refused(rotated, Linear(rotated.options(), QuantizedWeights{values, Floats(2)}),
                      {"rotated kInt8", "8-bit integers"}));

  Floats output(3);
  EXPECT_TRUE(refuses([&] { GatedLinear(gate, gate).run(Floats(64), output); },
                      {"GatedLinear::run", "output has 3"}));
}

TEST(LayerRefusal, ReadingARow) {
  const Linear layer({.in_features = 3, .out_features = 2}, Floats(6));
  Floats row(3);
  EXPECT_TRUE(refuses([&] { layer.read_row(-1, row); }, {"row is -1"}));
  EXPECT_TRUE(refuses([&] { layer.read_row(2, row); }, {"row is 2"}));
  EXPECT_TRUE(refuses([&] { layer.read_row(0, {row.data(), 2}); }, {"has 2", "in_features is 3"}));
  EXPECT_TRUE(refuses([&] { layer.read_row(0, {nullptr, 3}); }, {"weights is null"}));
}

TEST(LayerRefusal, LinearCalls) {
  const Linear layer({3, 2}, Floats(6, 1));
  Floats memory(20, 7);
  const auto at = [&](int first, int size) { return Span<float>(&memory[first], size); };
  const auto in = at(0, 6);
  const auto out = at(6, 4);
  EXPECT_TRUE(refuses([&] { layer.run(at(0, 5), out); }, {"input has 5", "rows of 3"}));
  EXPECT_TRUE(refuses([&] { layer.run(in, at(6, 3)); }, {"output has 3", "4"}));
  EXPECT_TRUE(refuses([&] { layer.run(in, at(6, 5)); }, {"output has 5", "4"}));
  EXPECT_TRUE(refuses([&] { layer.run({}, out); }, {"output has 4", "0"}));
  EXPECT_TRUE(refuses([&] { layer.run({nullptr, 6}, out); }, {"input is null"}));
  EXPECT_TRUE(refuses([&] { layer.run(in, {nullptr, 4}); }, {"output is null"}));
  EXPECT_TRUE(refuses([&] { layer.run({in.data(), u64{3} << 31}, out); }, {"2147483648 rows"}));
  EXPECT_TRUE(refuses([&] { layer.run(in, at(5, 4)); }, {"input overlaps output"}));
  EXPECT_TRUE(refuses([&] { layer.run(at(9, 6), out); }, {"input overlaps output"}));
  EXPECT_TRUE(refuses([&] { layer.run(in, out, 2, 2); }, {"thread_id is 2"}));
  EXPECT_TRUE(refuses([&] { layer.run(in, out, -1, 2); }, {"thread_id is -1"}));
  EXPECT_TRUE(refuses([&] { layer.run(in, out, 0, 0); }, {"num_threads is 0"}));
  EXPECT_TRUE(refuses([&] { layer.run_with_residual(in, {}, out); }, {"residual has 0"}));
  EXPECT_TRUE(refuses([&] { layer.run_with_residual(in, at(12, 2), out); }, {"residual has 2"}));
  EXPECT_TRUE(refuses([&] { layer.run_with_residual(in, {nullptr, 4}, out); }, {"is null"}));
  EXPECT_TRUE(refuses([&] { layer.run_with_residual(in, at(9, 4), out); }, {"residual overlaps"}));
  EXPECT_EQ(memory, Floats(20, 7));

  // Arrays may touch, the residual may lie in the input, and no rows is no error.
  layer.run_with_residual(in, at(2, 4), out);
  EXPECT_FLOAT_EQ(out[3], 28);
  layer.run({}, {});

  const Linear<u8> bytes(kStatic, Floats(6));
  Bytes output(2);
  EXPECT_TRUE(refuses([&] { bytes.run_with_residual(Bytes(3), output, output); }, {"`residual`"}));
}

TEST(LayerRefusal, ConvCalls) {
  const Conv layer(conv_options(), Floats(72, 1));
  const Bytes in(24, 1);
  Bytes out(8, 7);
  EXPECT_TRUE(refuses([&] { layer.run(in, {12}, out); }, {"image_size has 1", "kernel has 2"}));
  EXPECT_TRUE(refuses([&] { layer.run(in, {0, 4}, out); }, {"image_size is 0"}));
  EXPECT_TRUE(refuses([&] { layer.run(in, {2, 6}, out); }, {"reaches over 3"}));
  EXPECT_TRUE(refuses([&] { layer.run(in, {3, 3}, out); }, {"input has 24", "images of 18"}));
  EXPECT_TRUE(refuses([&] { layer.run(Bytes(48), {3, 4}, out); }, {"output has 8", "16"}));
  EXPECT_TRUE(refuses([&] { layer.run(in, {3, 4}, out, 1, 1); }, {"thread_id is 1"}));
  EXPECT_TRUE(refuses([&] { layer.run({in.data(), u64{24} << 30}, {3, 4}, out); }, {"pixels"}));
  EXPECT_TRUE(refuses([&] { layer.run_with_residual(in, {3, 4}, out, out); }, {"`residual`"}));
  EXPECT_TRUE(refuses([&] { layer.output_size({kIntMax, kIntMax}); }, {"output pixels"}));
  EXPECT_EQ(out, Bytes(8, 7));
  layer.run({}, {3, 4}, {});
  layer.run(in, {3, 4}, out);
  EXPECT_EQ(out, Bytes(8, 18));
}

TEST(LayerRefusal, Quantizing) {
  Bytes bytes(3);
  Floats floats(3);
  EXPECT_TRUE(refuses([&] { quantize(Floats(2), {1, 0}, bytes); }, {"has 2", "has 3"}));
  EXPECT_TRUE(refuses([&] { quantize(floats, {}, bytes); }, {"quantization.scale is 0"}));
  EXPECT_TRUE(refuses([&] { dequantize(bytes, {1, 256}, floats); }, {"zero_point is 256"}));
  EXPECT_TRUE(refuses([&] { choose_quantization<u8>(2, 1); }, {"min"}));
}

}  // namespace
}  // namespace briskgemm::test
