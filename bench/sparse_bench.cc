// Sparse products, and what splitting off outliers gains. Without the second part, the file also
// builds against FBGEMM itself.
#include <benchmark/benchmark.h>
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

#include "fbgemm/FbgemmI8Spmdm.h"
#if __has_include("briskgemm/outliers.h")
#define HAS_SPLIT_OUTLIERS
#include "briskgemm/outliers.h"
#include "fbgemm/Fbgemm.h"
#endif

namespace {

std::vector<std::uint8_t> random_bytes(std::int64_t count) {
  std::minstd_rand random;
  std::vector<std::uint8_t> bytes(count);
  for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(random() >> 8);
  return bytes;
}

fbgemm::CompressedSparseColumn random_sparse(int rows, int columns, std::int64_t per_10000) {
  std::mt19937 random;
  fbgemm::CompressedSparseColumn b(rows, columns);
  for (int j = 0; j < columns; ++j) {
    for (int k = 0; k < rows; ++k) {
      if (static_cast<std::int64_t>(random() % 10000) >= per_10000) continue;
      b.RowIdx().push_back(static_cast<std::int16_t>(k));
      b.Values().push_back(static_cast<std::int8_t>(random()));
    }
    b.ColPtr()[j + 1] = static_cast<std::int32_t>(b.Values().size());
  }
  return b;
}

void report(benchmark::State& state, double products, const fbgemm::CompressedSparseColumn& b) {
  state.counters["entries"] = b.NumOfNonZeros();
  state.counters["GOP"] =
      benchmark::Counter(2e-9 * products, benchmark::Counter::kIsIterationInvariantRate);
}

void spmdm(benchmark::State& state) {
  const auto m = static_cast<int>(state.range(0));
  const auto n = static_cast<int>(state.range(1));
  const auto k = static_cast<int>(state.range(2));
  const std::vector<std::uint8_t> a = random_bytes(std::int64_t{m} * k);
  const fbgemm::CompressedSparseColumn b = random_sparse(k, n, state.range(3));
  std::vector<std::int32_t> c(std::int64_t{m} * n);
  for ([[maybe_unused]] auto _ : state) {
    b.SpMDM({0, m, 0, n}, a.data(), k, true, c.data(), n);
    benchmark::ClobberMemory();
  }
  report(state, static_cast<double>(m) * b.NumOfNonZeros(), b);
}
BENCHMARK(spmdm)
    ->ArgNames({"M", "N", "K", "per_10000"})
    ->ArgsProduct({{1, 10, 100}, {10}, {10}, {500, 1000, 5000}})
    ->ArgsProduct({{1, 4, 16, 256}, {64, 1024}, {1024}, {1, 10, 100, 1000}})
    ->ArgsProduct({{1, 64, 3163}, {3163}, {3163}, {1, 100, 1000}})
    ->ArgsProduct({{100000}, {100}, {100}, {10, 100, 1000}});

// A 3 x 3 convolution with as many channels out as in.
void sparse_conv(benchmark::State& state) {
  const auto side = static_cast<int>(state.range(0));
  const auto channels = static_cast<int>(state.range(1));
  const fbgemm::conv_param_t<2> conv(1, channels, channels, {side, side}, 1, {3, 3}, {1, 1},
                                     {1, 1, 1, 1});
  const int pixels = side * side;
  const std::vector<std::uint8_t> a = random_bytes(std::int64_t{pixels} * channels);
  fbgemm::CompressedSparseColumn b = random_sparse(9 * channels, channels, state.range(2));
  for (const int k : b.RowIdx()) {
    b.KHs().push_back(static_cast<std::int16_t>(k / channels / 3));
    b.KWs().push_back(static_cast<std::int16_t>(k / channels % 3));
    b.ICs().push_back(static_cast<std::int16_t>(k % channels));
  }
  std::vector<std::int32_t> c(a.size());
  for ([[maybe_unused]] auto _ : state) {
    b.SparseConv(conv, {0, pixels, 0, channels}, a.data(), 3, true, c.data(), channels);
    benchmark::ClobberMemory();
  }
  report(state, static_cast<double>(pixels) * b.NumOfNonZeros(), b);
}
BENCHMARK(sparse_conv)
    ->ArgNames({"side", "channels", "per_10000"})
    ->ArgsProduct({{56}, {64}, {1, 10, 100, 1000}})
    ->ArgsProduct({{7}, {512}, {1, 10, 100, 1000}});

#ifdef HAS_SPLIT_OUTLIERS
// Bell-shaped, with this standard deviation. Deviation 0 stands for weights from -8 to 8, of which
// 1% are replaced by full-range ones.
std::vector<std::int8_t> random_weights(std::int64_t count, double deviation) {
  std::mt19937 random;
  std::normal_distribution<double> normal;
  std::vector<std::int8_t> weights(count);
  for (std::int8_t& weight : weights) {
    const int small = static_cast<int>(random() % 17) - 8;
    const double value = deviation > 0         ? std::round(deviation * normal(random))
                         : random() % 100 == 0 ? (small < 0 ? -128 : 127)
                                               : small;
    weight = static_cast<std::int8_t>(std::clamp(value, -128.0, 127.0));
  }
  return weights;
}

// A requantized GEMM on full-range activations. Run it with FBGEMM_ENABLE_INSTRUCTIONS=AVX2.
// Steps 0 leaves the weights whole, and -1 lets the split choose.
void split_gemm(benchmark::State& state) {
  constexpr auto kPlain = fbgemm::matrix_op_t::NoTranspose;
  const auto m = static_cast<int>(state.range(0));
  const auto n = static_cast<int>(state.range(1));
  const auto k = static_cast<int>(state.range(2));
  const std::vector<std::uint8_t> a = random_bytes(std::int64_t{m} * k);
  const auto weights = random_weights(std::int64_t{k} * n, static_cast<double>(state.range(3)));
  briskgemm::OutlierOptions options;
  if (state.range(4) >= 0) options.burst_steps = static_cast<int>(state.range(4));
  const auto split = briskgemm::split_outliers(kPlain, k, n, weights.data(), n, 1, options);

  fbgemm::PackBMatrix<std::int8_t, std::int16_t> b(kPlain, k, n, split.dense.data(), n);
  fbgemm::PackAMatrix<std::uint8_t, std::int16_t> packer(kPlain, m, k, a.data(), k);
  const float multiplier = 1e-4F;
  const std::int32_t zero = 0;
  fbgemm::DoNothing<> nothing;
  using Requantize = fbgemm::ReQuantizeOutput<false>;
  Requantize requantize(nothing, &multiplier, 128, 128, &zero, nullptr, split.column_sums.data(),
                        nullptr, n);
  const fbgemm::DoSpmdmOnInpBuffer<std::uint8_t, std::int32_t, Requantize> add_outliers(
      requantize, a.data(), k, split.outliers);
  std::vector<std::uint8_t> c(std::int64_t{m} * n);
  std::vector<std::int32_t> buffer(c.size());
  for ([[maybe_unused]] auto _ : state) {
    if (split.outliers.NumOfNonZeros() > 0) {
      fbgemm::fbgemmPacked(packer, b, c.data(), buffer.data(), n, add_outliers, 0, 1);
    } else {
      fbgemm::fbgemmPacked(packer, b, c.data(), buffer.data(), n, requantize, 0, 1);
    }
    benchmark::ClobberMemory();
  }
  report(state, static_cast<double>(m) * n * k, split.outliers);
  state.counters["steps"] = split.burst_steps;
}
BENCHMARK(split_gemm)
    ->ArgNames({"M", "N", "K", "deviation", "steps"})
    ->ArgsProduct({{1, 16, 256}, {1024}, {1024}, {0, 15, 35}, {0, -1}})
    ->ArgsProduct({{3136}, {64}, {576}, {0, 15, 35}, {0, -1}})
    ->ArgsProduct({{256}, {1024}, {1024}, {15, 35}, {1, 2, 4, 8}});
#endif

}  // namespace
