// Products with sparse weights, and making those weights. It uses FBGEMM's interface alone, so the
// same source also times the original.
#include <benchmark/benchmark.h>
#include <fbgemm/FbgemmSparse.h>
#include <cstdint>
#include <random>
#include <vector>

namespace {

constexpr auto kPerRow = fbgemm::QuantizationGranularity::OUT_CHANNEL;

// Keeps `percent` of the runs of `run` elements, with values over the whole range of a byte.
template <class T>
std::vector<T> sparse_values(std::int64_t count, std::int64_t percent, int run = 1) {
  std::minstd_rand random;
  std::vector<T> values(count);
  bool kept = false;
  for (std::int64_t i = 0; i < count; ++i) {
    if (i % run == 0) kept = static_cast<std::int64_t>(random() % 100) < percent;
    if (kept) values[i] = static_cast<T>(static_cast<std::int8_t>(random() >> 8));
  }
  return values;
}

template <class Call>
void time_calls(benchmark::State& state, Call call) {
  for ([[maybe_unused]] auto iteration : state) {
    call();
    benchmark::ClobberMemory();
  }
}

int argument(const benchmark::State& state, int index) {
  return static_cast<int>(state.range(index));
}

struct Requantizing {
  Requantizing(int rows, int columns, std::int32_t weight_zero_point)
      : zero_points(rows, weight_zero_point),
        row_sums(rows, 50),
        column_sums(columns, 900),
        bias(rows, 0.5F),
        scales(rows, 1e-4F) {}

  std::vector<std::int32_t> zero_points;
  std::vector<std::int32_t> row_sums;
  std::vector<std::int32_t> column_sums;
  std::vector<float> bias;
  std::vector<float> scales;
  fbgemm::trRequantizationParams_t params{3,           zero_points.data(), 100,
                                          0.1F,        row_sums.data(),    column_sums.data(),
                                          bias.data(), scales.data()};
};

void int8_product(benchmark::State& state) {
  const int m = argument(state, 0), n = argument(state, 1), k = argument(state, 2);
  const auto weights = sparse_values<std::int8_t>(std::int64_t{m} * k, state.range(3), 4);
  const auto a = fbgemm::fbgemmDenseToBCSR(m, k, weights.data());
  const auto b = sparse_values<std::uint8_t>(std::int64_t{k} * n, 100);
  std::vector<std::int32_t> sums(std::int64_t{m} * n);
  std::vector<std::uint8_t> c(sums.size());
  Requantizing requantizing(m, n, 0);
  requantizing.params.act_col_offsets = nullptr;
  time_calls(state, [&] {
    fbgemm::fbgemmSparseDenseInt8MM<true, kPerRow>(n, a, b.data(), n, sums.data(), c.data(), n,
                                                   requantizing.params);
  });
}

void float_product(benchmark::State& state) {
  const int m = argument(state, 0), n = argument(state, 1), k = argument(state, 2);
  const auto weights = sparse_values<float>(std::int64_t{m} * k, state.range(3));
  const auto a = fbgemm::fbgemmDenseToCSR(m, k, weights.data());
  const auto b = sparse_values<float>(std::int64_t{k} * n, 100);
  std::vector<float> c(std::int64_t{m} * n);
  time_calls(state, [&] {
    fbgemm::SparseDenseMM(m, n, a->rowPtr.data(), a->colIdx.data(), a->values.data(), b.data(), n,
                          c.data(), n);
  });
}

template <bool kSymmetric>
void requantize_rows(benchmark::State& state) {
  const int m = argument(state, 0), n = argument(state, 1);
  const auto sums = sparse_values<std::int32_t>(std::int64_t{m} * n, 100);
  std::vector<std::uint8_t> c(sums.size());
  const Requantizing requantizing(m, n, kSymmetric ? 0 : 2);
  time_calls(state, [&] {
    fbgemm::trRequantizeOpt<true, false, kSymmetric, true, kPerRow>(
        c.data(), sums.data(), {0, m, 0, n}, n, n, requantizing.params);
  });
}

template <class T>
void to_csr(benchmark::State& state) {
  const int side = argument(state, 0);
  const auto dense = sparse_values<T>(side * side, state.range(1));
  time_calls(state,
             [&] { benchmark::DoNotOptimize(fbgemm::fbgemmDenseToCSR(side, side, dense.data())); });
}

void to_bcsr(benchmark::State& state) {
  const int side = argument(state, 0);
  const auto dense = sparse_values<std::int8_t>(side * side, state.range(1), 4);
  time_calls(state, [&] {
    benchmark::DoNotOptimize(fbgemm::fbgemmDenseToBCSR(side, side, dense.data()));
  });
}

void from_bcsr(benchmark::State& state) {
  const int side = argument(state, 0);
  auto dense = sparse_values<std::int8_t>(side * side, state.range(1), 4);
  const auto matrix = fbgemm::fbgemmDenseToBCSR(side, side, dense.data());
  time_calls(state, [&] { matrix->unpack(dense.data()); });
}

void products(benchmark::internal::Benchmark* bench) {
  bench->ArgNames({"M", "N", "K", "percent"});
  bench->ArgsProduct({{16}, {1, 16}, {32}, {30}});
  bench->ArgsProduct({{128}, {1, 7, 100}, {256}, {20}});
  bench->ArgsProduct({{1024}, {1, 2, 4, 16, 32, 64, 256}, {1024}, {2, 20}});
  bench->ArgsProduct({{512}, {1, 49, 1024}, {4608}, {10}});
  bench->Args({64, 3136, 64, 30});
}

void blocks(benchmark::internal::Benchmark* bench) {
  bench->Args({4, 8})->Args({16, 32})->Args({1000, 1})->Args({256, 7})->Args({128, 100});
  bench->Args({1024, 1024});
}

void squares(benchmark::internal::Benchmark* bench) {
  bench->ArgNames({"side", "percent"})->ArgsProduct({{16, 1024}, {2, 30}});
}

BENCHMARK(int8_product)->Apply(products);
BENCHMARK(float_product)->Apply(products);
BENCHMARK(requantize_rows<true>)->Apply(blocks);
BENCHMARK(requantize_rows<false>)->Apply(blocks);
BENCHMARK(to_csr<float>)->Apply(squares);
BENCHMARK(to_csr<std::int8_t>)->Apply(squares);
BENCHMARK(to_bcsr)->Apply(squares);
BENCHMARK(from_bcsr)->Apply(squares);

}  // namespace
