// Checks the options and the arguments of FBGEMM's embedding kernels, and lowers them to Bags.
#include "fbgemm/detail/embedding.h"

#include <algorithm>

#include "base/check.h"
#include "embedding/bags.h"

namespace briskgemm::detail {
namespace {

// With this, no stride overflows when it is counted in bytes.
constexpr i64 kLongestStride = kMostRowValues;

bool shares_bytes(RowType type) { return bits_per_value(type) < 8; }

bool copies_rows(const EmbeddingOptions& options) { return options.output_type == RowType::kInt8; }

// The size of InType or OutType.
i64 element_bytes(RowType type) { return value_bytes(type, 1); }

[[gnu::always_inline]] inline RowLayout input_layout(const EmbeddingOptions& options,
                                                     const EmbeddingStrides& strides) {
  const PairFormat pair = strides.scale_bias_last ? usual_pair(options.input_type)
                                                  : PairFormat{.is_half = true, .is_first = true};
  return row_layout(options.input_type, options.block_size, pair);
}

void check_stride(const char* where, const char* name, i64 stride, i64 least) {
  if (stride != -1) check_between(where, name, stride, least, kLongestStride);
}

// An array may be null only if nothing in it can be needed.
bool has_its_arrays(const Bags& bags, const EmbeddingCall& call, bool needs_weights) {
  if (bags.bag_count > 0) {
    if (bags.bounds.data == nullptr && bags.bounds_kind != BagBounds::kNone) return false;
    if (bags.output == nullptr && bags.output_stride_bytes > 0) return false;
  }
  if (bags.index_count == 0) return true;
  if (bags.indices.data == nullptr || (needs_weights && bags.weights == nullptr)) return false;
  if (call.is_row_wise_sparse) return bags.row_of_index != nullptr;
  return bags.table != nullptr || bags.index_limit == 0 || bags.row.bytes == 0;
}

}  // namespace

RowType row_type_of_bit_rate(const char* where, int bit_rate) {
  if (bit_rate != 2 && bit_rate != 4) fail(where, ": the bit rate is ", bit_rate, ", not 2 or 4");
  return bit_rate == 2 ? RowType::kInt2 : RowType::kInt4;
}

void check_embedding(const char* where, const EmbeddingOptions& options,
                     const EmbeddingStrides& strides) {
  check_between(where, "block_size", options.block_size, 0, kMostRowValues);
  if (copies_rows(options)) {
    if (!strides.no_bag || !has_codes(options.input_type)) {
      fail(where, ": OutType is uint8_t, which serves only to copy rows of codes with no_bag");
    }
    // A copy takes the bytes as they are, so its strides may cut a row short.
    check_stride(where, "input_stride", strides.input_stride, 0);
    check_stride(where, "output_stride", strides.output_stride, 0);
    return;
  }
  check_stride(where, "input_stride", strides.input_stride,
               input_layout(options, strides).bytes / element_bytes(options.input_type));
  check_stride(where, "output_stride", strides.output_stride, options.block_size);
  const int output_bits = bits_per_value(options.output_type);
  if (!strides.no_bag && strides.output_bit_rate != -1 && strides.output_bit_rate != output_bits) {
    fail(where, ": output_bit_rate is ", strides.output_bit_rate, ", but OutType has ", output_bits,
         " bits");
  }
}

bool run_embedding(const EmbeddingCall& call, const EmbeddingOptions& options,
                   const EmbeddingStrides& strides) {
  const i64 output_stride =
      strides.output_stride == -1 ? options.block_size : strides.output_stride;
  Bags bags = {.row = input_layout(options, strides),
               .table = static_cast<const u8*>(call.input),
               .row_stride_bytes = strides.input_stride * element_bytes(options.input_type),
               .likely_rows = call.data_size,
               .indices = call.indices,
               .index_count = call.index_size,
               .index_limit = call.data_size,
               .row_of_index = call.compressed_indices_table,
               .skips_index_minus_one = !strides.scale_bias_last,
               .bag_count = call.output_size,
               .bounds = call.offsets_or_lengths,
               .bounds_kind = options.use_offsets ? BagBounds::kOffsets : BagBounds::kLengths,
               .weights = options.has_weight ? call.weights : nullptr,
               .weights_are_positional = options.has_weight && options.is_weight_positional,
               .takes_mean = options.normalize_by_lengths,
               .mean_divisors = nullptr,
               .output = static_cast<u8*>(call.out),
               .output_type = options.output_type,
               .output_stride_bytes = output_stride * element_bytes(options.output_type)};
  if (strides.input_stride == -1) bags.row_stride_bytes = bags.row.bytes;
  if (strides.no_bag) {
    bags.index_count = call.output_size;
    bags.skips_index_minus_one = false;
    bags.bounds_kind = BagBounds::kNone;
    bags.weights = call.weights;
    bags.weights_are_positional = false;
    bags.takes_mean = false;
  }
  if (bags.bag_count < 0 || bags.index_count < 0 || bags.index_limit < 0) return false;
  if (!has_its_arrays(bags, call, options.has_weight && !strides.no_bag)) return false;

  if (strides.no_bag && shares_bytes(options.input_type)) {
    if (!copies_rows(options) || options.input_type != RowType::kInt4 ||
        strides.output_bit_rate != 4) {
      return false;
    }
    bags.output_stride_bytes = bags.row_stride_bytes;
  }
  if (copies_rows(options)) {
    return copy_rows(bags, std::min(bags.row_stride_bytes, bags.output_stride_bytes));
  }
  return sum_bags(bags);
}

}  // namespace briskgemm::detail
