// The int64 product, the radix sort and fixed-point requantizing. It uses FBGEMM's interface alone,
// so the same source also times the original; give that OMP_NUM_THREADS=1, as its sort has threads.
#include <benchmark/benchmark.h>
#include <fbgemm/FbgemmI64.h>
#include <fbgemm/QuantUtils.h>
#include <fbgemm/Utils.h>
#include <algorithm>
#include <cstdint>
#include <random>
#include <vector>

namespace {

using fbgemm::matrix_op_t;

template <class T>
std::vector<T> random_numbers(std::int64_t count, std::int64_t most) {
  std::mt19937_64 random;
  std::vector<T> numbers(count);
  for (T& number : numbers) number = static_cast<T>(random() & most);
  return numbers;
}

template <matrix_op_t kTrans>
void int64_product(benchmark::State& state) {
  const auto m = static_cast<int>(state.range(0));
  const auto n = static_cast<int>(state.range(1));
  const auto k = static_cast<int>(state.range(2));
  const auto a = random_numbers<std::int64_t>(m * k, INT64_MAX);
  const auto b = random_numbers<std::int64_t>(k * n, INT64_MAX);
  std::vector<std::int64_t> c(m * n);
  const bool plain = kTrans == matrix_op_t::NoTranspose;
  for ([[maybe_unused]] auto iteration : state) {
    fbgemm::cblas_gemm_i64_i64acc(kTrans, kTrans, m, n, k, a.data(), plain ? k : m, b.data(),
                                  plain ? n : k, false, c.data(), n);
    benchmark::ClobberMemory();
  }
}

// Each sort gets other keys, so that the branch predictor can't learn them.
template <class Key>
void radix_sort(benchmark::State& state) {
  const std::int64_t count = state.range(0);
  const std::int64_t most = (std::int64_t{1} << state.range(1)) - 1;
  constexpr int kStarts = 1 << 16;
  const auto source = random_numbers<Key>(count + kStarts, most);
  std::vector<Key> keys(2 * count);
  std::vector<Key> values(2 * count);
  std::int64_t start = 0;
  for ([[maybe_unused]] auto iteration : state) {
    start = (start + 1009) % kStarts;
    std::copy_n(&source[start], count, keys.begin());
    benchmark::DoNotOptimize(fbgemm::radix_sort_parallel(keys.data(), values.data(), &keys[count],
                                                         &values[count], count, most));
    benchmark::ClobberMemory();
  }
}

template <class T>
void requantize_fixed_point(benchmark::State& state) {
  const auto sums = random_numbers<std::int32_t>(state.range(0), 0xffff);
  std::vector<T> steps(sums.size());
  fbgemm::RequantizationParams params{0.003F, 0, 0, {1, 3, 8}};
  fbgemm::ChooseRequantizationMultiplier(params.real_multiplier, &params.multiplier,
                                         &params.right_shift);
  for ([[maybe_unused]] auto iteration : state) {
    fbgemm::RequantizeFixedPoint<T>(sums.data(), steps.data(), state.range(0), params);
    benchmark::ClobberMemory();
  }
}

void shapes(benchmark::internal::Benchmark* bench) {
  bench->ArgNames({"M", "N", "K"});
  bench->Args({2, 2, 2})->Args({8, 8, 8})->Args({30, 50, 70})->Args({1, 512, 512});
  bench->Args({512, 1, 512})->Args({128, 128, 128})->Args({512, 512, 512})->Args({1000, 300, 700});
}

void sorts(benchmark::internal::Benchmark* bench) {
  bench->ArgNames({"count", "bits"})->ArgsProduct({{10, 23, 100, 10'000, 1'000'000}, {8, 31}});
}

void lengths(benchmark::internal::Benchmark* bench) {
  bench->Arg(16)->Arg(100)->Arg(4000)->Arg(10'000'000);
}

BENCHMARK(int64_product<matrix_op_t::NoTranspose>)->Apply(shapes);
BENCHMARK(int64_product<matrix_op_t::Transpose>)->Apply(shapes);
BENCHMARK(radix_sort<std::int32_t>)->Apply(sorts);
BENCHMARK(radix_sort<std::int64_t>)->Apply(sorts);
BENCHMARK(requantize_fixed_point<std::uint8_t>)->Apply(lengths);
BENCHMARK(requantize_fixed_point<std::uint16_t>)->Apply(lengths);

}  // namespace
