#include "support/bag_trial.h"

#include <numeric>
#include <set>
#include <utility>

#include "fbgemm/FbgemmEmbedding.h"
#include "support/guarded_buffer.h"

namespace briskgemm::test {
namespace {

constexpr u8 kUntouched = 0xcd;

i64 element_bytes(RowType type) { return std::max(bits_of_type(type) / 8, 1); }
i64 input_stride(const BagCase& c) {
  return c.row.bytes() / element_bytes(c.row.type) + c.input_gap;
}
i64 output_stride(const BagCase& c) { return c.row.dim + c.output_gap; }

struct Arrays {
  const u8* table;
  const float* weights;
  const i32* mapping;
  u8* output;
  Guard guard;
};

template <class In, class Index, class Offset, class Out>
auto dense_kernel(const BagCase& c) {
  const bool bf16_in = c.row.type == RowType::kBfloat16;
  const bool bf16_out = c.output_type == RowType::kBfloat16;
  const bool has_strides = c.input_gap > 0 || c.output_gap > 0 || c.row.pair_is_first || c.no_bag;
  if constexpr (std::is_same_v<In, u8>) {
    if (c.row.bits() < 8 && !has_strides && !bf16_out) {
      return fbgemm::GenerateEmbeddingSpMDMNBit<Index, Offset, Out>(
          c.row.bits(), c.row.dim, c.weighted, c.mean, 16, c.positional, c.use_offsets);
    }
    if (c.row.bits() < 8) {
      return fbgemm::GenerateEmbeddingSpMDMNBitWithStrides<Index, Offset, Out>(
          c.row.bits(), c.row.dim, c.weighted, c.mean, 16, c.positional, c.use_offsets,
          output_stride(c), input_stride(c), !c.row.pair_is_first, bf16_out);
    }
  }
  if (!has_strides) {
    return fbgemm::GenerateEmbeddingSpMDM<In, Index, Offset, Out>(
        c.row.dim, c.weighted, c.mean, 16, c.positional, c.use_offsets, bf16_out, bf16_in);
  }
  return fbgemm::GenerateEmbeddingSpMDMWithStrides<In, Index, Offset, Out>(
      c.row.dim, c.weighted, c.mean, 16, c.positional, c.use_offsets, output_stride(c),
      input_stride(c), !c.row.pair_is_first, c.no_bag, bf16_out, bf16_in);
}

template <class In, class Index, class Offset>
auto sparse_kernel(const BagCase& c) {
  if constexpr (std::is_same_v<In, u8>) {
    if (c.row.bits() < 8) {
      return fbgemm::GenerateEmbeddingSpMDMNBitRowWiseSparse<Index, Offset>(
          c.row.bits(), c.row.dim, c.weighted, c.mean, 16, c.positional, c.use_offsets);
    }
  }
  return fbgemm::GenerateEmbeddingSpMDMRowWiseSparse<In, Index, Offset>(
      c.row.dim, c.weighted, c.mean, 16, c.positional, c.use_offsets);
}

template <class In, class Index, class Offset>
bool call_kernel(const BagTrial& trial, const Arrays& arrays) {
  const BagCase& c = trial.options;
  std::vector<Offset> bounds(trial.lengths.begin(), trial.lengths.end());
  if (c.use_offsets) {
    bounds.insert(bounds.begin(), trial.first_offset);
    std::partial_sum(bounds.begin(), bounds.end(), bounds.begin());
  }
  const GuardedBuffer<Offset> guarded_bounds(c.no_bag ? std::vector<Offset>() : bounds,
                                             arrays.guard);
  const GuardedBuffer<Index> indices({trial.indices.begin(), trial.indices.end()}, arrays.guard);
  const auto call = [&](const auto& kernel, i64 data_size, auto... last_arguments) {
    return kernel(trial.lengths.size(), indices.size(), data_size,
                  reinterpret_cast<const In*>(arrays.table), indices.data(), guarded_bounds.data(),
                  arrays.weights, last_arguments...);
  };
  auto* floats = reinterpret_cast<float*>(arrays.output);
  if (c.row_wise_sparse)
    return call(sparse_kernel<In, Index, Offset>(c), trial.mapping.size(), floats, arrays.mapping);
  if (c.output_type == RowType::kFloat32)
    return call(dense_kernel<In, Index, Offset, float>(c), c.table_rows, floats);
  return call(dense_kernel<In, Index, Offset, u16>(c), c.table_rows,
              reinterpret_cast<u16*>(arrays.output));
}

template <class In>
bool call_with_widths(const BagTrial& trial, const Arrays& arrays) {
  if (trial.options.wide_indices) {
    return trial.options.wide_offsets ? call_kernel<In, i64, i64>(trial, arrays)
                                      : call_kernel<In, i64, i32>(trial, arrays);
  }
  return trial.options.wide_offsets ? call_kernel<In, i32, i64>(trial, arrays)
                                    : call_kernel<In, i32, i32>(trial, arrays);
}

bool call(const BagTrial& trial, const Arrays& arrays) {
  if (trial.options.row.has_codes()) return call_with_widths<u8>(trial, arrays);
  return trial.options.row.bits() == 32 ? call_with_widths<float>(trial, arrays)
                                        : call_with_widths<u16>(trial, arrays);
}

// Negative where there is none.
i64 row_of(const BagTrial& trial, i64 index) {
  if (!trial.options.row_wise_sparse) return index < trial.options.table_rows ? index : -1;
  return index >= 0 && index < std::ssize(trial.mapping) ? trial.mapping[index] : -1;
}

void write_expected_bag(const BagTrial& trial, const u8* table, i64 first, i64 length, u8* output) {
  const BagCase& c = trial.options;
  for (int column = 0; column < c.row.dim; ++column) {
    float sum = 0;
    for (i64 i = 0; i < length; ++i) {
      const i64 row = row_of(trial, trial.indices[first + i]);
      if (row < 0) continue;
      const i64 weight_position = c.positional && !c.no_bag ? i : first + i;
      sum = c.row.add_to(sum, table + row * input_stride(c) * element_bytes(c.row.type), column,
                         c.weighted ? trial.weights[weight_position] : 1);
    }
    if (c.mean && length > 0) sum *= 1.0F / static_cast<float>(length);
    write_number(c.output_type, output + column * element_bytes(c.output_type), sum);
  }
}

testing::AssertionResult failure(const BagCase& c) {
  return testing::AssertionFailure()
         << "row type " << static_cast<int>(c.row.type) << ", dim " << c.row.dim << ", pair first "
         << c.row.pair_is_first << ", output type " << static_cast<int>(c.output_type)
         << ", weighted " << c.weighted << ", positional " << c.positional << ", mean " << c.mean
         << ", no_bag " << c.no_bag << ", sparse " << c.row_wise_sparse << ": ";
}

}  // namespace

BagCase random_bag_case(Random& random, RowType type, int dim) {
  BagCase c = {.row = {type, dim}};
  c.wide_indices = random.one_in(2);
  c.wide_offsets = random.one_in(2);
  c.weighted = random.one_in(2);
  c.positional = random.one_in(3);
  c.mean = random.one_in(3);
  c.use_offsets = !random.one_in(3);
  c.row_wise_sparse = type != RowType::kBfloat16 && random.one_in(4);
  if (c.row_wise_sparse) return c;
  c.row = {.type = type, .dim = dim, .pair_is_first = random.one_in(2)};
  c.output_type = random.pick({RowType::kFloat32, RowType::kFloat16, RowType::kBfloat16});
  c.input_gap = random.pick({0, 0, 1, 7});
  c.output_gap = random.pick({0, 0, 3});
  return c;
}

BagTrial::BagTrial(Random& random, const BagCase& bag_case, std::vector<i64> bag_lengths)
    : options(bag_case),
      lengths(std::move(bag_lengths)),
      first_offset(random.between(-5, 5)),
      guards_starts(random.one_in(3)),
      table_seed(random.bits()) {
  const auto any_row = [&] {
    // The first and the last row touch the guard pages.
    return random.pick(
        {i64{0}, options.table_rows - 1, static_cast<i64>(random.bits() % options.table_rows)});
  };
  for (int i = 0; options.row_wise_sparse && i < 20; ++i)
    mapping.push_back(random.one_in(3) ? -1 : any_row());
  const bool may_skip = options.row.pair_is_first && !options.no_bag;
  indices.resize(std::accumulate(lengths.begin(), lengths.end(), i64{0}));
  for (i64& index : indices) {
    index = options.row_wise_sparse ? random.between(0, 19) : any_row();
    if (may_skip && random.one_in(4)) index = -1;
  }
  const bool restarts_weights = options.positional && !options.no_bag && !lengths.empty();
  weights = random.values<float>(
      restarts_weights ? *std::max_element(lengths.begin(), lengths.end()) : indices.size(), -2, 2);
}

testing::AssertionResult BagTrial::gives(bool verdict, i64 good_bags) const {
  const Guard guard = guards_starts ? Guard::kBefore : Guard::kBehind;
  const i64 row_stride = input_stride(options) * element_bytes(options.row.type);
  const GuardedBuffer<u8> table((options.table_rows - 1) * row_stride + options.row.bytes(), guard);
  // Only the rows in use are filled, so that a table may be huge.
  std::set<i64> rows_in_use;
  for (const i64 index : indices) rows_in_use.insert(row_of(*this, index));
  Random random(table_seed);
  for (const i64 row : rows_in_use) {
    if (row >= 0) options.row.fill_at_random(random, table.data() + row * row_stride);
  }

  const i64 bag_count = std::ssize(lengths);
  const i64 bag_bytes = options.row.dim * element_bytes(options.output_type);
  const i64 bag_stride = output_stride(options) * element_bytes(options.output_type);
  Bytes expected(bag_count == 0 ? 0 : (bag_count - 1) * bag_stride + bag_bytes, kUntouched);
  const GuardedBuffer<u8> output(expected, guard);
  const GuardedBuffer<float> guarded_weights(weights, guard);
  const GuardedBuffer<i32> guarded_mapping(mapping, guard);
  const Arrays arrays = {table.data(), options.weighted ? guarded_weights.data() : nullptr,
                         guarded_mapping.data(), output.data(), guard};
  if (call(*this, arrays) != verdict) return failure(options) << "the kernel returned " << !verdict;

  i64 first = 0;
  for (i64 bag = 0; bag < good_bags; ++bag) {
    write_expected_bag(*this, table.data(), first, lengths[bag],
                       expected.data() + bag * bag_stride);
    first += lengths[bag];
  }
  if (good_bags < bag_count) {  // The bag that fails is unspecified.
    std::copy_n(output.data() + good_bags * bag_stride, bag_bytes,
                expected.data() + good_bags * bag_stride);
  }
  const i64 wrong =
      std::mismatch(expected.begin(), expected.end(), output.begin()).first - expected.begin();
  if (wrong == std::ssize(expected)) return testing::AssertionSuccess();
  return failure(options) << "byte " << wrong % bag_stride << " of bag " << wrong / bag_stride
                          << " is wrong";
}

}  // namespace briskgemm::test
