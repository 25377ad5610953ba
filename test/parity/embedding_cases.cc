#include <fbgemm/FbgemmEmbedding.h>
#include <fbgemm/FloatConversion.h>
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <type_traits>
#include <vector>

#include "parity/parity.h"

namespace {

using briskgemm::parity::Trial;
using std::int32_t;
using std::int64_t;
using std::uint16_t;
using std::uint8_t;

constexpr int kRows = 50;

// FBGEMM reads a little past a table's end.
constexpr int kSlack = 64;

struct Shape {
  explicit Shape(Trial& trial)
      // FBGEMM's AVX2 path for one column strays from its other paths.
      : dim(trial.choose("dim", 2, trial.random.pick({20, 150, 600}))),
        weighted(trial.choose_flag("weighted")),
        mean(trial.choose_flag("mean")),
        positional(trial.choose_flag("positional")),
        use_offsets(trial.choose_flag("use_offsets")) {}

  int dim;
  bool weighted;
  bool mean;
  bool positional;
  bool use_offsets;
};

template <class Index, class Offset>
struct Bags {
  Bags(Trial& trial, const Shape& shape, int least_index)
      : count(trial.choose("bags", 0, 9)), bounds(trial.random.values<Offset>(count, 0, 12)) {
    const Offset total = std::accumulate(bounds.begin(), bounds.end(), Offset{0});
    indices = trial.random.values<Index>(total, least_index, kRows - 1);
    weights = trial.random.values<float>(total, -2, 2);
    if (shape.use_offsets) {
      bounds.insert(bounds.begin(), 0);
      std::partial_sum(bounds.begin(), bounds.end(), bounds.begin());
    }
  }

  // `extra` is the mapping of a row-wise sparse kernel.
  template <class Out, class Kernel, class In, class... Extra>
  void run(Trial& trial, const Kernel& kernel, const std::vector<In>& table, int64_t output_stride,
           bool weighted, Extra... extra) const {
    std::vector<Out> output(count * output_stride, 7);
    trial.record(kernel(count, indices.size(), kRows, table.data(), indices.data(), bounds.data(),
                        weighted ? weights.data() : nullptr, output.data(), extra...));
    trial.record(output);
  }

  int count;
  std::vector<Offset> bounds;
  std::vector<Index> indices;
  std::vector<float> weights;
};

template <class In>
std::vector<In> float_table(Trial& trial, int stride, bool is_bf16) {
  std::vector<In> table(kRows * stride + kSlack);
  for (In& element : table) {
    const float value = trial.random.real(-3, 3);
    if constexpr (std::is_same_v<In, float>) {
      element = value;
    } else {
      element = is_bf16 ? fbgemm::cpu_float2bfloat16(value) : fbgemm::cpu_float2half_rn(value);
    }
  }
  return table;
}

struct CodeRows {
  int code_bytes() const { return (dim * bits + 7) / 8; }
  bool has_float_pair() const { return bits == 8 && pair_is_last; }
  int bytes() const { return code_bytes() + (has_float_pair() ? 8 : 4); }

  std::vector<uint8_t> table(Trial& trial, int stride) const {
    std::vector<uint8_t> rows = trial.random.values<uint8_t>(kRows * stride + kSlack);
    for (int row = 0; row < kRows; ++row) {
      uint8_t* pair = &rows[row * stride + (pair_is_last ? code_bytes() : 0)];
      if (has_float_pair()) {
        std::memcpy(pair, trial.random.values<float>(2, -1, 1).data(), 8);
      } else {
        const uint16_t halves[] = {fbgemm::cpu_float2half_rn(trial.random.real(-1, 1)),
                                   fbgemm::cpu_float2half_rn(trial.random.real(-1, 1))};
        std::memcpy(pair, halves, 4);
      }
    }
    return rows;
  }

  int bits;
  int dim;
  bool pair_is_last = true;
};

template <class In>
std::vector<In> dense_table(Trial& trial, int dim, bool is_bf16) {
  if constexpr (std::is_same_v<In, uint8_t>) {
    const CodeRows rows = {8, dim};
    return rows.table(trial, rows.bytes());
  } else {
    return float_table<In>(trial, dim, is_bf16);
  }
}

template <class In, class Index, class Offset, class Out>
void dense(Trial& trial) {
  const Shape shape(trial);
  const bool bf16_in = std::is_same_v<In, uint16_t> && trial.choose_flag("bf16_in");
  const bool bf16_out = std::is_same_v<Out, uint16_t> && trial.choose_flag("bf16_out");
  const auto kernel = fbgemm::GenerateEmbeddingSpMDM<In, Index, Offset, Out>(
      shape.dim, shape.weighted, shape.mean, 16, shape.positional, shape.use_offsets, bf16_out,
      bf16_in);
  const std::vector<In> table = dense_table<In>(trial, shape.dim, bf16_in);
  Bags<Index, Offset>(trial, shape, 0)
      .template run<Out>(trial, kernel, table, shape.dim, shape.weighted);
}

PARITY_CASE(bags_float) { dense<float, int64_t, int64_t, float>(trial); }
PARITY_CASE(bags_float_to_16_bit) { dense<float, int32_t, int64_t, uint16_t>(trial); }
PARITY_CASE(bags_16_bit) { dense<uint16_t, int32_t, int32_t, uint16_t>(trial); }
PARITY_CASE(bags_16_bit_to_float) { dense<uint16_t, int64_t, int32_t, float>(trial); }
PARITY_CASE(bags_8_bit) { dense<uint8_t, int64_t, int64_t, float>(trial); }

PARITY_CASE(bags_n_bit) {
  const Shape shape(trial);
  const CodeRows rows = {trial.note("bits", trial.random.pick({2, 4})), shape.dim};
  const auto kernel = fbgemm::GenerateEmbeddingSpMDMNBit<int32_t>(
      rows.bits, shape.dim, shape.weighted, shape.mean, 16, shape.positional, shape.use_offsets);
  const std::vector<uint8_t> table = rows.table(trial, rows.bytes());
  Bags<int32_t, int32_t>(trial, shape, 0)
      .run<float>(trial, kernel, table, shape.dim, shape.weighted);
}

template <class Out>
void codes_with_strides(Trial& trial) {
  const Shape shape(trial);
  const int bits = trial.note("bits", trial.random.pick({2, 4, 8}));
  const CodeRows rows = {bits, shape.dim, trial.choose_flag("scale_bias_last")};
  const int input_stride = rows.bytes() + trial.choose("input_gap", 0, 5);
  const int output_stride = shape.dim + trial.choose("output_gap", 0, 5);
  const bool bf16_out = std::is_same_v<Out, uint16_t> && trial.choose_flag("bf16_out");
  const auto kernel =
      bits == 8
          ? fbgemm::GenerateEmbeddingSpMDMWithStrides<uint8_t, int64_t, int32_t, Out>(
                shape.dim, shape.weighted, shape.mean, 16, shape.positional, shape.use_offsets,
                output_stride, input_stride, rows.pair_is_last, false, bf16_out)
          : fbgemm::GenerateEmbeddingSpMDMNBitWithStrides<int64_t, int32_t, Out>(
                bits, shape.dim, shape.weighted, shape.mean, 16, shape.positional,
                shape.use_offsets, output_stride, input_stride, rows.pair_is_last, bf16_out);
  const std::vector<uint8_t> table = rows.table(trial, input_stride);
  const Bags<int64_t, int32_t> bags(trial, shape, rows.pair_is_last ? 0 : -1);
  bags.run<Out>(trial, kernel, table, output_stride, shape.weighted);
}

PARITY_CASE(bags_of_codes_with_strides) { codes_with_strides<float>(trial); }
PARITY_CASE(bags_of_codes_with_strides_to_16_bit) { codes_with_strides<uint16_t>(trial); }

PARITY_CASE(bags_float_with_strides) {
  const Shape shape(trial);
  const bool prunes = trial.choose_flag("prunes");
  const int input_stride = shape.dim + trial.choose("input_gap", 0, 5);
  const int output_stride = shape.dim + trial.choose("output_gap", 0, 5);
  const auto kernel = fbgemm::GenerateEmbeddingSpMDMWithStrides<float, int32_t>(
      shape.dim, shape.weighted, shape.mean, 16, shape.positional, shape.use_offsets, output_stride,
      input_stride, !prunes);
  const std::vector<float> table = float_table<float>(trial, input_stride, false);
  const Bags<int32_t, int32_t> bags(trial, shape, prunes ? -1 : 0);
  bags.run<float>(trial, kernel, table, output_stride, shape.weighted);
}

PARITY_CASE(bags_row_wise_sparse) {
  const Shape shape(trial);
  const int bits = trial.note("bits", trial.random.pick({2, 4, 8, 32}));
  const std::vector<int32_t> mapping = trial.random.values<int32_t>(kRows, -1, 3);
  const Bags<int64_t, int32_t> bags(trial, shape, 0);
  if (bits == 32) {
    const auto kernel = fbgemm::GenerateEmbeddingSpMDMRowWiseSparse<float, int64_t>(
        shape.dim, shape.weighted, shape.mean, 16, shape.positional, shape.use_offsets);
    const std::vector<float> table = float_table<float>(trial, shape.dim, false);
    return bags.run<float>(trial, kernel, table, shape.dim, shape.weighted, mapping.data());
  }
  const auto kernel = bits == 8 ? fbgemm::GenerateEmbeddingSpMDMRowWiseSparse<uint8_t, int64_t>(
                                      shape.dim, shape.weighted, shape.mean, 16, shape.positional,
                                      shape.use_offsets)
                                : fbgemm::GenerateEmbeddingSpMDMNBitRowWiseSparse<int64_t>(
                                      bits, shape.dim, shape.weighted, shape.mean, 16,
                                      shape.positional, shape.use_offsets);
  const CodeRows rows = {bits, shape.dim};
  bags.run<float>(trial, kernel, rows.table(trial, rows.bytes()), shape.dim, shape.weighted,
                  mapping.data());
}

// One index for each output row.
Bags<int32_t, int32_t> single_rows(Trial& trial, const Shape& shape) {
  Bags<int32_t, int32_t> bags(trial, shape, 0);
  bags.indices = trial.random.values<int32_t>(bags.count, 0, kRows - 1);
  bags.weights = trial.random.values<float>(bags.count, -2, 2);
  return bags;
}

template <class In>
void no_bag(Trial& trial) {
  const Shape shape(trial);
  const auto kernel = fbgemm::GenerateEmbeddingSpMDMWithStrides<In, int32_t>(
      shape.dim, shape.weighted, shape.mean, 16, false, true, -1, -1, true, /*no_bag=*/true);
  const std::vector<In> table = dense_table<In>(trial, shape.dim, false);
  single_rows(trial, shape).run<float>(trial, kernel, table, shape.dim, shape.weighted);
}

PARITY_CASE(no_bag_float) { no_bag<float>(trial); }
PARITY_CASE(no_bag_8_bit) { no_bag<uint8_t>(trial); }

PARITY_CASE(no_bag_copies) {
  const Shape shape(trial);
  const int bits = trial.note("bits", trial.random.pick({4, 8}));
  const CodeRows rows = {bits, shape.dim, trial.choose_flag("scale_bias_last")};
  const bool has_strides = trial.choose_flag("has_strides");
  const int input_stride = has_strides ? rows.bytes() + trial.choose("input_gap", 0, 5) : -1;
  const int output_stride = has_strides ? rows.bytes() + trial.choose("output_gap", -3, 5) : -1;
  const auto kernel =
      bits == 8 ? fbgemm::GenerateEmbeddingSpMDMWithStrides<uint8_t, int32_t, int32_t, uint8_t>(
                      shape.dim, false, false, 16, false, true, output_stride, input_stride,
                      rows.pair_is_last, /*no_bag=*/true)
                : fbgemm::GenerateEmbeddingSpMDMNBitWithStrides<int32_t, int32_t, uint8_t>(
                      4, shape.dim, false, false, 16, false, true, output_stride, input_stride,
                      rows.pair_is_last, false, /*no_bag=*/true, 4);
  const std::vector<uint8_t> table = rows.table(trial, std::max(input_stride, rows.bytes()));
  single_rows(trial, shape).run<uint8_t>(trial, kernel, table, rows.bytes() + 5, false);
}

// Only the verdict is compared, since the bag that fails is unspecified.
PARITY_CASE(bags_refused) {
  const Shape shape(trial);
  Bags<int64_t, int64_t> bags(trial, shape, 0);
  if (!bags.indices.empty() && trial.choose_flag("bad_index")) {
    bags.indices.back() = trial.random.pick<int64_t>({-1, kRows, int64_t{1} << 32});
  }
  const int64_t index_size =
      std::max<int64_t>(std::ssize(bags.indices) + trial.choose("surplus", -1, 1), 0);
  bags.indices.push_back(0);
  const auto kernel = fbgemm::GenerateEmbeddingSpMDM<float, int64_t, int64_t>(
      shape.dim, false, false, 16, false, shape.use_offsets);
  const std::vector<float> table = float_table<float>(trial, shape.dim, false);
  std::vector<float> output(bags.count * shape.dim);
  trial.record(kernel(bags.count, index_size, kRows, table.data(), bags.indices.data(),
                      bags.bounds.data(), nullptr, output.data()));
}

PARITY_CASE(compressed_indices_remap) {
  Shape shape(trial);
  shape.use_offsets = true;
  const Bags<int32_t, int32_t> bags(trial, shape, 0);
  const std::vector<int32_t> mapping = trial.random.values<int32_t>(kRows, -1, 2);
  std::vector<int32_t> indices(bags.indices.size() + kSlack);
  std::vector<float> weights(indices.size());
  std::vector<int32_t> offsets(bags.count + 1);
  fbgemm::compressed_indices_remap(bags.count + 1, bags.indices.data(), mapping.data(),
                                   bags.bounds.data(),
                                   shape.weighted ? bags.weights.data() : nullptr, indices.data(),
                                   offsets.data(), weights.data());
  indices.resize(offsets.back());
  weights.resize(offsets.back());
  trial.record(offsets);
  trial.record(indices);
  trial.record(weights);
}

}  // namespace
