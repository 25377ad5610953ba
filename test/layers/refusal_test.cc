// Every way to misuse a layer is refused, with the cause named and nothing written.
#include "support/refusal.h"

#include <gtest/gtest.h>
#include <cmath>
#include <limits>
#include <type_traits>
#include <vector>

#include "base/numbers.h"
#include "briskgemm/conv.h"
#include "briskgemm/linear.h"

namespace briskgemm::test {
namespace {

using Floats = std::vector<float>;
using Bytes = std::vector<u8>;
using Words = std::initializer_list<std::string_view>;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr int kIntMax = std::numeric_limits<int>::max();
constexpr LinearOptions kStatic{
    .in_features = 3, .out_features = 2, .input = {1, 0}, .output = {1, 0}};

static_assert(!std::is_convertible_v<const Floats&, Span<float>>);
static_assert(!std::is_convertible_v<std::vector<i8>&, Span<const u8>>);
static_assert(!std::is_convertible_v<float*, Span<float>>);

template <class Bytes>
concept Viewable = requires(Bytes bytes) {
  Linear<>::view(std::forward<Bytes>(bytes));
};
static_assert(Viewable<Bytes&> && !Viewable<Bytes>);

ConvOptions conv_options() {
  return {.in_channels = 2, .out_channels = 4, .kernel = {3, 3}, .input = {1}, .output = {1}};
}

template <class Field>
testing::AssertionResult refuses_option(Field LinearOptions::*field,
                                        std::type_identity_t<Field> value, Words words) {
  LinearOptions options = kStatic;
  options.*field = value;
  return refuses([&] { return Linear<u8, i8>(options, Floats(6)); }, words);
}

template <class Field>
testing::AssertionResult refuses_option(Field ConvOptions::*field,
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
  for (const WeightType type : {WeightType::kInt8, WeightType::kBfloat16, WeightType::kFloat32}) {
    EXPECT_TRUE(refuses_linear({1, 2, type}, Floats{0, std::nanf("")}, {}, {"weights[1] is nan"}));
    EXPECT_TRUE(refuses_linear({2, 1, type}, Floats{0, -kInfinity}, {}, {"weights[1] is -inf"}));
  }
  EXPECT_TRUE(refuses_linear({1, 1, WeightType::kFloat16}, Floats{-65520}, {}, {"kBfloat16"}));

  const auto quantized = [](WeightType type, std::size_t values, const Floats& scales,
                            Words words) {
    const std::vector<i8> zeros(values);
    return refuses([&] { return Linear({3, 2, type}, QuantizedWeights{zeros, scales}); }, words);
  };
  EXPECT_TRUE(quantized(WeightType::kInt8, 5, {1, 1}, {"weights.values has 5"}));
  EXPECT_TRUE(quantized(WeightType::kInt8, 6, {1}, {"weights.scales has 1"}));
  EXPECT_TRUE(quantized(WeightType::kInt8, 6, {1, 0}, {"scales[1] is 0"}));
  EXPECT_TRUE(quantized(WeightType::kFloat16, 6, {1, 1}, {"QuantizedWeights need kInt8"}));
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
