// The cost of a call through the layers, beside the same work through FBGEMM's interface.
#include <benchmark/benchmark.h>
#include <cstdint>
#include <vector>

#include "briskgemm/conv.h"
#include "briskgemm/gated_linear.h"
#include "briskgemm/linear.h"
#include "fbgemm/Fbgemm.h"
#include "fbgemm/QuantUtils.h"

namespace {

using briskgemm::Activation;
using briskgemm::Linear;
using briskgemm::WeightType;
using std::int32_t;
using std::int8_t;
using std::uint8_t;

constexpr auto kPerChannel = fbgemm::QuantizationGranularity::OUT_CHANNEL;
constexpr auto kAsIs = fbgemm::matrix_op_t::NoTranspose;

// Whole numbers from -127 to 127, in no regular order.
template <class T>
std::vector<T> pattern(std::int64_t rows, std::int64_t columns = 1) {
  std::vector<T> values(rows * columns);
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<T>(static_cast<int>(i * 2654435761U % 65521 % 255) - 127);
  }
  return values;
}

struct Shape {
  explicit Shape(const benchmark::State& state)
      : m(static_cast<int>(state.range(0))),
        n(static_cast<int>(state.range(1))),
        k(static_cast<int>(state.range(2))) {}

  template <class Call>
  void time(benchmark::State& state, const Call& call) const {
    for ([[maybe_unused]] const auto iteration : state) call();
    state.counters["GOP/s"] = {2e-9 * m * n * k, benchmark::Counter::kIsIterationInvariantRate};
  }

  int m, n, k;
};

void static_layer(benchmark::State& state) {
  const Shape s(state);
  const Linear<uint8_t> layer(
      {.in_features = s.k, .out_features = s.n, .input = {0.01F, 3}, .output = {100, 5}},
      pattern<float>(s.n, s.k), pattern<float>(s.n));
  const auto input = pattern<uint8_t>(s.m, s.k);
  auto output = pattern<uint8_t>(s.m, s.n);
  s.time(state, [&] { layer.run(input, output); });
}

// What a caller of fbgemmPacked keeps beside the weights.
struct Packed {
  explicit Packed(const Shape& s)
      : weights(kAsIs, s.k, s.n, pattern<int8_t>(s.k, s.n).data(), s.n),
        scales(s.n, 1e-4F),
        bias(pattern<float>(s.n)),
        zero_points(s.n),
        offsets(pattern<int32_t>(s.n)),
        sums(pattern<int32_t>(s.m, s.n)) {}

  fbgemm::PackBMatrix<int8_t> weights;
  std::vector<float> scales, bias;
  std::vector<int32_t> zero_points, offsets, sums;
};

void static_fbgemm(benchmark::State& state) {
  const Shape s(state);
  Packed b(s);
  const auto input = pattern<uint8_t>(s.m, s.k);
  auto output = pattern<uint8_t>(s.m, s.n);
  s.time(state, [&] {
    fbgemm::PackAMatrix<uint8_t> a(kAsIs, s.m, s.k, input.data(), s.k);
    fbgemm::DoNothing<> last;
    const fbgemm::ReQuantizeOutput<false, kPerChannel, float> stage(
        last, b.scales.data(), 5, 3, b.zero_points.data(), nullptr, b.offsets.data(), b.bias.data(),
        s.n, 1, b.scales.data());
    fbgemm::fbgemmPacked(a, b.weights, output.data(), b.sums.data(), s.n, stage, 0, 1);
  });
}

void float_layer(benchmark::State& state, WeightType type, Activation activation) {
  const Shape s(state);
  const Linear layer({s.k, s.n, type, activation}, pattern<float>(s.n, s.k), pattern<float>(s.n));
  const auto input = pattern<float>(s.m, s.k);
  auto output = pattern<float>(s.m, s.n);
  s.time(state, [&] { layer.run(input, output); });
}

// Counts the operations of one half.
void gated_layer(benchmark::State& state, WeightType type) {
  const Shape s(state);
  const auto weights = pattern<float>(s.n, s.k);
  const briskgemm::GatedLinear layer(Linear({s.k, s.n, type, Activation::silu()}, weights),
                                     Linear({s.k, s.n, type}, weights));
  const auto input = pattern<float>(s.m, s.k);
  auto output = pattern<float>(s.m, s.n);
  s.time(state, [&] { layer.run(input, output); });
}

// Finds the input's range on each call, as the layer does.
void dynamic_fbgemm(benchmark::State& state) {
  const Shape s(state);
  Packed b(s);
  const auto input = pattern<float>(s.m, s.k);
  auto output = pattern<float>(s.m, s.n);
  s.time(state, [&] {
    float min = 0;
    float max = 0;
    fbgemm::FindMinMax(input.data(), &min, &max, std::ssize(input));
    const auto q = fbgemm::ChooseQuantizationParams(min, max, 0, 255);
    fbgemm::PackAWithQuantRowOffset<uint8_t> a(kAsIs, s.m, s.k, input.data(), s.k, nullptr, q.scale,
                                               q.zero_point);
    fbgemm::DoNothing<float, float> last;
    const fbgemm::ReQuantizeForFloat<false, kPerChannel> stage(
        last, q.scale, b.scales.data(), q.zero_point, b.zero_points.data(), nullptr,
        b.offsets.data(), b.bias.data(), s.n);
    fbgemm::fbgemmPacked(a, b.weights, output.data(), b.sums.data(), s.n, stage, 0, 1);
  });
}

// A 3 x 3 convolution of 16 channels, so small that the call itself shows.
constexpr int kSide = 4;
constexpr int kChannels = 16;

void conv_layer(benchmark::State& state) {
  const briskgemm::Conv layer({.in_channels = kChannels,
                               .out_channels = kChannels,
                               .kernel = {3, 3},
                               .padding = {1, 1},
                               .input = {0.01F, 3},
                               .output = {100, 5}},
                              pattern<float>(kChannels, 9 * kChannels));
  const auto input = pattern<uint8_t>(kSide * kSide, kChannels);
  auto output = input;
  for ([[maybe_unused]] const auto iteration : state) layer.run(input, {kSide, kSide}, output);
}

void conv_fbgemm(benchmark::State& state) {
  const auto shape = [] {
    return fbgemm::conv_param_t<>(1, kChannels, kChannels, {kSide, kSide}, 1, {3, 3}, {1, 1},
                                  {1, 1, 1, 1});
  };
  fbgemm::PackWeightsForConv<> weights(shape(), pattern<int8_t>(kChannels, 9 * kChannels).data());
  const std::vector<float> scales(kChannels, 1e-4F);
  const std::vector<int32_t> zeros(kChannels);
  const auto input = pattern<uint8_t>(kSide * kSide, kChannels);
  auto output = input;
  std::vector<int32_t> sums(output.size());
  for ([[maybe_unused]] const auto iteration : state) {
    fbgemm::DoNothing<> last;
    fbgemm::ReQuantizeOutput<false, kPerChannel, float> stage(
        last, scales.data(), 5, 3, zeros.data(), nullptr, zeros.data(), scales.data(), kChannels, 1,
        scales.data());
    fbgemm::fbgemmConv(shape(), input.data(), weights, output.data(), sums.data(), stage, 0, 1);
  }
}

// The size of the layers that are made and read below.
constexpr int kOutputs = 1536;
constexpr int kInputs = 576;

template <class Weights>
void time_making(benchmark::State& state, WeightType type, const Weights& weights) {
  for ([[maybe_unused]] const auto iteration : state) Linear({kInputs, kOutputs, type}, weights);
  state.SetItemsProcessed(state.iterations() * kOutputs * kInputs);
}

void make_from_floats(benchmark::State& state, WeightType type) {
  time_making(state, type, pattern<float>(kOutputs, kInputs));
}

void make_from_q4_0(benchmark::State& state) {
  const std::vector<uint8_t> bytes(std::size_t{kOutputs} * kInputs / 32 * 18, 0x21);
  time_making(state, WeightType::kInt4Blocks, briskgemm::GgufWeights{bytes});
}

void read_row(benchmark::State& state, WeightType type) {
  const Linear layer({kInputs, kOutputs, type}, pattern<float>(kOutputs, kInputs));
  std::vector<float> row(kInputs);
  for ([[maybe_unused]] const auto iteration : state) layer.read_row(77, row);
}

// Mostly the checksum.
void view(benchmark::State& state) {
  const auto bytes = Linear({2048, 2048}, pattern<float>(2048, 2048)).save();
  for ([[maybe_unused]] const auto iteration : state) Linear<>::view(bytes);
  state.SetBytesProcessed(state.iterations() * std::ssize(bytes));
}

void shapes(benchmark::internal::Benchmark* family) {
  family->ArgNames({"M", "N", "K"});
  family->Args({1, 16, 16})->Args({1, 128, 128})->Args({64, 1536, 384})->Args({512, 768, 3072});
}

BENCHMARK(static_layer)->Apply(shapes);
BENCHMARK(static_fbgemm)->Apply(shapes);
BENCHMARK_CAPTURE(float_layer, int8, WeightType::kInt8, Activation{})->Apply(shapes);
BENCHMARK(dynamic_fbgemm)->Apply(shapes);
BENCHMARK_CAPTURE(float_layer, int8_gelu, WeightType::kInt8, Activation::gelu())->Apply(shapes);
BENCHMARK_CAPTURE(float_layer, fp16, WeightType::kFloat16, Activation{})->Apply(shapes);
BENCHMARK_CAPTURE(float_layer, int4_blocks, WeightType::kInt4Blocks, Activation{})->Apply(shapes);
BENCHMARK_CAPTURE(float_layer, int8_blocks, WeightType::kInt8Blocks, Activation{})->Apply(shapes);
BENCHMARK_CAPTURE(gated_layer, int8, WeightType::kInt8)->Apply(shapes);
BENCHMARK_CAPTURE(gated_layer, int4_blocks, WeightType::kInt4Blocks)->Apply(shapes);
BENCHMARK(conv_layer);
BENCHMARK(conv_fbgemm);
BENCHMARK_CAPTURE(make_from_floats, int8, WeightType::kInt8);
BENCHMARK_CAPTURE(make_from_floats, fp16, WeightType::kFloat16);
BENCHMARK_CAPTURE(make_from_floats, int4_blocks, WeightType::kInt4Blocks);
BENCHMARK_CAPTURE(make_from_floats, int8_blocks, WeightType::kInt8Blocks);
BENCHMARK_CAPTURE(read_row, int8, WeightType::kInt8);
BENCHMARK_CAPTURE(read_row, fp16, WeightType::kFloat16);
BENCHMARK_CAPTURE(read_row, int4_blocks, WeightType::kInt4Blocks);
BENCHMARK_CAPTURE(read_row, int8_blocks, WeightType::kInt8Blocks);
BENCHMARK(make_from_q4_0);
BENCHMARK(view);

}  // namespace
