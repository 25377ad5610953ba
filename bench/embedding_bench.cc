// Embedding bags and the functions around them, on small and large inputs. It uses FBGEMM's
// interface alone, so the same source also times the original.
#include <benchmark/benchmark.h>
#include <fbgemm/FbgemmEmbedding.h>
#include <fbgemm/FloatConversion.h>
#include <fbgemm/QuantUtils.h>
#include <algorithm>
#include <cstdint>
#include <random>
#include <type_traits>
#include <vector>

namespace {

using fbgemm::float16;
using std::int32_t;
using std::int64_t;
using std::uint8_t;

template <class Call>
void time_calls(benchmark::State& state, int64_t items, Call call) {
  for ([[maybe_unused]] auto iteration : state) {
    call();
    benchmark::ClobberMemory();
  }
  state.SetItemsProcessed(state.iterations() * items);
}

template <class T>
std::vector<T> sample(int64_t count) {
  std::vector<T> values(count);
  for (int64_t i = 0; i < count; ++i) {
    const float value = static_cast<float>(i * 7919 % 1009 - 500) / 256;
    values[i] = std::is_same_v<T, float> ? value : fbgemm::cpu_float2half_rn(value);
  }
  return values;
}

template <class T>
std::vector<T> random_below(int64_t count, int64_t limit) {
  std::mt19937_64 random(count);
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(random() % limit);
  return values;
}

constexpr int row_bytes(int bits, int dim) { return dim * bits / 8 + (bits == 8 ? 8 : 4); }

// Any two or four of these bytes are an ordinary number.
std::vector<uint8_t> code_table(int64_t bytes) { return std::vector<uint8_t>(bytes + 64, 0x35); }

template <class T, int kBits>
void quantize(benchmark::State& state) {
  const int64_t rows = state.range(0);
  const auto dim = static_cast<int>(state.range(1));
  const std::vector<T> values = sample<T>(rows * dim);
  std::vector<uint8_t> table(rows * row_bytes(kBits, dim));
  time_calls(state, rows * dim, [&] {
    if (kBits == 8) {
      fbgemm::FloatOrHalfToFused8BitRowwiseQuantizedSBFloat(values.data(), rows, dim, table.data());
    } else {
      fbgemm::FloatOrHalfToFusedNBitRowwiseQuantizedSBHalf(kBits, values.data(), rows, dim,
                                                           table.data());
    }
  });
}

template <class T, int kBits>
void dequantize(benchmark::State& state) {
  const int64_t rows = state.range(0);
  const auto dim = static_cast<int>(state.range(1));
  const int bytes = row_bytes(kBits, dim);
  const std::vector<uint8_t> table = code_table(rows * bytes);
  std::vector<T> values(rows * dim);
  time_calls(state, rows * dim, [&] {
    if (kBits == 8) {
      fbgemm::Fused8BitRowwiseQuantizedSBFloatToFloatOrHalf(table.data(), rows, bytes,
                                                            values.data());
    } else {
      fbgemm::FusedNBitRowwiseQuantizedSBHalfToFloatOrHalf(kBits, table.data(), rows, bytes,
                                                           values.data());
    }
  });
}

// Bags of uneven lengths. Successive calls take other indices, so that large tables stay cold and
// the CPU can't learn which rows are pruned.
template <class Index>
class Bags {
 public:
  explicit Bags(const benchmark::State& state)
      : rows(state.range(0)),
        dim(static_cast<int>(state.range(1))),
        count(state.range(2)),
        offsets(1),
        output(count * (dim + 8)) {
    for (const Index length : random_below<Index>(count, 2 * state.range(3) - 1)) {
      offsets.push_back(offsets.back() + length + 1);
    }
    weights = sample<float>(size());
    pool_ = random_below<Index>((std::clamp<int64_t>(rows, 1 << 16, 1 << 20) / size() + 1) * size(),
                                rows);
  }

  int64_t size() const { return offsets.back(); }

  const Index* next_indices() {
    position_ += size();
    if (position_ == std::ssize(pool_)) position_ = 0;
    return &pool_[position_];
  }

  int64_t rows;
  int dim;
  int64_t count;
  std::vector<Index> offsets;
  std::vector<float> weights;
  std::vector<float> output;

 private:
  std::vector<Index> pool_;
  int64_t position_ = 0;
};

// Keeps about half of the rows.
std::vector<int32_t> pruning(int64_t rows) {
  std::vector<int32_t> mapping = random_below<int32_t>(rows, 2);
  int32_t kept = 0;
  for (int32_t& row : mapping) row = row == 0 ? -1 : kept++;
  return mapping;
}

// As PyTorch does, this asks for the kernel in every call.
void generate_and_sum_8_bit(benchmark::State& state) {
  Bags<int64_t> bags(state);
  const std::vector<uint8_t> table = code_table(bags.rows * row_bytes(8, bags.dim));
  time_calls(state, bags.size(), [&] {
    fbgemm::GenerateEmbeddingSpMDM<uint8_t, int64_t, int64_t, float, true>(bags.dim, false, false)(
        bags.count, bags.size(), bags.rows, table.data(), bags.next_indices(), bags.offsets.data(),
        nullptr, bags.output.data());
  });
}

void generate(benchmark::State& state) {
  time_calls(state, 1, [] {
    auto kernel = fbgemm::GenerateEmbeddingSpMDM<float, int64_t, int64_t>(64, false, false);
    benchmark::DoNotOptimize(kernel);
  });
}

template <class In, class Out, class Kernel>
void time_bags(benchmark::State& state, Bags<int32_t>& bags, const std::vector<In>& table,
               const Kernel& kernel) {
  std::vector<Out> output(bags.output.size());
  time_calls(state, bags.size(), [&] {
    kernel(bags.count, bags.size(), bags.rows, table.data(), bags.next_indices(),
           bags.offsets.data(), bags.weights.data(), output.data());
  });
}

void weighted_float(benchmark::State& state) {
  Bags<int32_t> bags(state);
  time_bags<float, float>(state, bags, std::vector<float>(bags.rows * bags.dim, 1),
                          fbgemm::GenerateEmbeddingSpMDM<float, int32_t>(bags.dim, true, false));
}

void mean_half_to_half(benchmark::State& state) {
  Bags<int32_t> bags(state);
  time_bags<float16, float16>(
      state, bags, std::vector<float16>(bags.rows * bags.dim, 0x3535),
      fbgemm::GenerateEmbeddingSpMDM<float16, int32_t, int32_t, float16>(bags.dim, false, true));
}

void pair_first_4_bit(benchmark::State& state) {
  Bags<int32_t> bags(state);
  const int stride = (row_bytes(4, bags.dim) + 15) / 16 * 16;
  time_bags<uint8_t, float>(
      state, bags, code_table(bags.rows * stride),
      fbgemm::GenerateEmbeddingSpMDMNBitWithStrides<int32_t>(4, bags.dim, false, false, 16, false,
                                                             true, bags.dim + 8, stride, false));
}

void row_wise_sparse_8_bit(benchmark::State& state) {
  Bags<int32_t> bags(state);
  const std::vector<int32_t> mapping = pruning(bags.rows);
  const auto kernel =
      fbgemm::GenerateEmbeddingSpMDMRowWiseSparse<uint8_t, int32_t>(bags.dim, false, false);
  time_bags<uint8_t, float>(state, bags, code_table(bags.rows * row_bytes(8, bags.dim)),
                            [&](auto... arguments) { kernel(arguments..., mapping.data()); });
}

template <class Out>
void no_bag_8_bit(benchmark::State& state) {
  Bags<int32_t> bags(state);
  const int bytes = row_bytes(8, bags.dim);
  const std::vector<uint8_t> table = code_table(bags.rows * bytes);
  const auto kernel = fbgemm::GenerateEmbeddingSpMDMWithStrides<uint8_t, int32_t, int32_t, Out>(
      bags.dim, false, false, 16, false, true, bytes, bytes, true, /*no_bag=*/true);
  std::vector<Out> output(bags.size() * bytes);
  time_calls(state, bags.size(), [&] {
    kernel(bags.size(), bags.size(), bags.rows, table.data(), bags.next_indices(),
           bags.offsets.data(), nullptr, output.data());
  });
}

template <class Index>
void remap(benchmark::State& state) {
  Bags<Index> bags(state);
  const std::vector<int32_t> mapping = pruning(bags.rows);
  std::vector<Index> indices(bags.size() + 64);
  std::vector<float> weights(indices.size());
  std::vector<Index> offsets(bags.count + 1);
  time_calls(state, bags.size(), [&] {
    fbgemm::compressed_indices_remap<Index>(bags.count + 1, bags.next_indices(), mapping.data(),
                                            bags.offsets.data(), bags.weights.data(),
                                            indices.data(), offsets.data(), weights.data());
  });
}

void tables(benchmark::internal::Benchmark* bench) {
  bench->ArgNames({"rows", "dim"});
  bench->Args({1, 64})->Args({500, 12})->Args({200, 100})->Args({20, 1024})->Args({500'000, 128});
}

void lookups(benchmark::internal::Benchmark* bench) {
  bench->ArgNames({"rows", "dim", "bags", "length"});
  bench->Args({1000, 64, 2, 4})->Args({1000, 4, 256, 10})->Args({1000, 100, 256, 10});
  bench->Args({100'000, 512, 64, 30})->Args({2'000'000, 48, 256, 10});
}

BENCHMARK(quantize<float, 8>)->Apply(tables);
BENCHMARK(quantize<float, 4>)->Apply(tables);
BENCHMARK(quantize<float, 2>)->Apply(tables);
BENCHMARK(quantize<float16, 8>)->Apply(tables);
BENCHMARK(quantize<float16, 4>)->Apply(tables);
BENCHMARK(dequantize<float, 8>)->Apply(tables);
BENCHMARK(dequantize<float, 4>)->Apply(tables);
BENCHMARK(dequantize<float, 2>)->Apply(tables);
BENCHMARK(dequantize<float16, 8>)->Apply(tables);
BENCHMARK(dequantize<float16, 4>)->Apply(tables);
BENCHMARK(generate);
BENCHMARK(generate_and_sum_8_bit)->Apply(lookups);
BENCHMARK(weighted_float)->Apply(lookups);
BENCHMARK(mean_half_to_half)->Apply(lookups);
BENCHMARK(pair_first_4_bit)->Apply(lookups);
BENCHMARK(row_wise_sparse_8_bit)->Apply(lookups);
BENCHMARK(no_bag_8_bit<float>)->Apply(lookups);
BENCHMARK(no_bag_8_bit<uint8_t>)->Apply(lookups);
BENCHMARK(remap<int32_t>)->Apply(lookups);
BENCHMARK(remap<int64_t>)->Apply(lookups);

}  // namespace
