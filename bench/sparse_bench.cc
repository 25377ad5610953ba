// Sparse products. Only FBGEMM's interface is used, so the file also builds against FBGEMM itself.
#include <benchmark/benchmark.h>
#include <cstdint>
#include <random>
#include <vector>

#include "fbgemm/FbgemmI8Spmdm.h"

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

void report(benchmark::State& state, int rows, const fbgemm::CompressedSparseColumn& b) {
  state.counters["entries"] = b.NumOfNonZeros();
  state.counters["GOP"] = benchmark::Counter(2e-9 * rows * b.NumOfNonZeros(),
                                             benchmark::Counter::kIsIterationInvariantRate);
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
  report(state, m, b);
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
  report(state, pixels, b);
}
BENCHMARK(sparse_conv)
    ->ArgNames({"side", "channels", "per_10000"})
    ->ArgsProduct({{56}, {64}, {1, 10, 100, 1000}})
    ->ArgsProduct({{7}, {512}, {1, 10, 100, 1000}});

}  // namespace
