// The elementwise utilities and transposition, in cache and from memory. It uses FBGEMM's interface
// alone, so the same source also times the original.
#include <benchmark/benchmark.h>
#include <fbgemm/FbgemmConvert.h>
#include <fbgemm/FbgemmFP16.h>
#include <fbgemm/QuantUtils.h>
#include <fbgemm/Utils.h>
#include <cstdint>
#include <vector>

namespace {

constexpr fbgemm::TensorQuantizationParams kParams = {0.7F, 3, 8};

template <class T>
std::vector<T> sample(std::int64_t count) {
  std::vector<T> values(count);
  for (std::int64_t i = 0; i < count; ++i) values[i] = static_cast<T>(i * 7919 % 101);
  return values;
}

// Times call(from, to, count).
template <class From, class To, class Call>
void time_arrays(benchmark::State& state, std::int64_t count, Call call) {
  const std::vector<From> from = sample<From>(count);
  std::vector<To> to(count);
  for ([[maybe_unused]] auto iteration : state) {
    call(from.data(), to.data(), count);
    benchmark::ClobberMemory();
  }
  state.SetItemsProcessed(state.iterations() * count);
}

template <class T>
void quantize(benchmark::State& state) {
  time_arrays<float, T>(state, state.range(0),
                        [](auto... arrays) { fbgemm::Quantize<T>(arrays..., kParams); });
}

template <class T>
void dequantize(benchmark::State& state) {
  time_arrays<T, float>(state, state.range(0),
                        [](auto... arrays) { fbgemm::Dequantize<T>(arrays..., kParams); });
}

void quantize_and_dequantize(benchmark::State& state) {
  time_arrays<float, float>(state, state.range(0), [](auto... arrays) {
    fbgemm::FusedQuantizeDequantize<std::uint8_t>(arrays..., kParams);
  });
}

void requantize(benchmark::State& state) {
  time_arrays<std::int32_t, std::uint8_t>(state, state.range(0), [](auto... arrays) {
    fbgemm::Requantize<std::uint8_t>(arrays..., fbgemm::RequantizationParams{0.3F, 0, 0, kParams});
  });
}

void find_min_max(benchmark::State& state) {
  time_arrays<float, float>(state, state.range(0), [](auto* from, float* to, std::int64_t count) {
    fbgemm::FindMinMax(from, to, to + 1, count);
  });
}

void float_to_half(benchmark::State& state) {
  time_arrays<float, fbgemm::float16>(
      state, state.range(0), [](auto... arrays) { fbgemm::FloatToFloat16_simd(arrays...); });
}

void half_to_float(benchmark::State& state) {
  time_arrays<fbgemm::float16, float>(state, state.range(0), fbgemm::Float16ToFloat_simd);
}

template <class T>
void transpose(benchmark::State& state) {
  const std::int64_t rows = state.range(0), columns = state.range(1);
  time_arrays<T, T>(state, rows * columns, [=](const T* from, T* to, std::int64_t /*count*/) {
    fbgemm::transpose_simd<T>(rows, columns, from, columns, to, rows);
  });
}

template <fbgemm::matrix_op_t kTrans>
void pack_fp16(benchmark::State& state) {
  const auto side = static_cast<int>(state.range(0));
  time_arrays<float, fbgemm::float16>(state, side * side, [=](auto* from, auto* to, auto) {
    *to = *fbgemm::PackedGemmMatrixFP16(kTrans, side, side, 1, from).pmat();
  });
}

void lengths(benchmark::internal::Benchmark* bench) { bench->Arg(100)->Arg(4000)->Arg(10'000'000); }

void shapes(benchmark::internal::Benchmark* bench) {
  bench->Args({10, 10})->Args({4, 25})->Args({25, 4})->Args({64, 64})->Args({100, 100});
  bench->Args({3, 50176})->Args({50176, 3})->Args({1024, 1024});
  bench->Args({3162, 3163})->Args({2500, 4000})->Args({1000, 10000})->Args({2048, 4096});
}

BENCHMARK(quantize<std::uint8_t>)->Apply(lengths);
BENCHMARK(quantize<std::int8_t>)->Apply(lengths);
BENCHMARK(quantize<std::int32_t>)->Apply(lengths);
BENCHMARK(dequantize<std::uint8_t>)->Apply(lengths);
BENCHMARK(dequantize<std::int32_t>)->Apply(lengths);
BENCHMARK(quantize_and_dequantize)->Apply(lengths);
BENCHMARK(requantize)->Apply(lengths);
BENCHMARK(find_min_max)->Apply(lengths);
BENCHMARK(float_to_half)->Apply(lengths);
BENCHMARK(half_to_float)->Apply(lengths);
BENCHMARK(transpose<float>)->Apply(shapes);
BENCHMARK(transpose<std::uint16_t>)->Apply(shapes);
BENCHMARK(transpose<std::uint8_t>)->Apply(shapes);
BENCHMARK(pack_fp16<fbgemm::matrix_op_t::NoTranspose>)->Arg(1024);
BENCHMARK(pack_fp16<fbgemm::matrix_op_t::Transpose>)->Arg(1024);

}  // namespace
