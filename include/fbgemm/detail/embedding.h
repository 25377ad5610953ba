// What the kernels of FbgemmEmbedding.h lower to.
#pragma once

#include <cstdint>
#include <type_traits>

#include "briskgemm/detail/integers.h"
#include "briskgemm/embedding_options.h"
#include "fbgemm/FbgemmBuild.h"

namespace briskgemm::detail {

/// What every generator is given. It fits inside a std::function, which then allocates nothing.
struct EmbeddingOptions {
  std::int64_t block_size;
  RowType input_type;
  RowType output_type;  ///< kInt8 asks for copies of the rows' bytes.
  bool has_weight;
  bool normalize_by_lengths;
  bool is_weight_positional;
  bool use_offsets;
};

/// What only the generators with strides are given.
struct EmbeddingStrides {
  std::int64_t output_stride = -1;
  std::int64_t input_stride = -1;
  bool scale_bias_last = true;
  bool no_bag = false;
  int output_bit_rate = -1;
};

/// The arguments of a kernel.
struct EmbeddingCall {
  template <class Index, class Offset>
  EmbeddingCall(std::int64_t bags, std::int64_t index_count, std::int64_t rows, const void* table,
                const Index* index_array, const Offset* bounds, const float* weight_array,
                void* output)
      : output_size(bags),
        index_size(index_count),
        data_size(rows),
        input(table),
        indices(index_array),
        offsets_or_lengths(bounds),
        weights(weight_array),
        out(output) {}

  std::int64_t output_size;
  std::int64_t index_size;
  std::int64_t data_size;
  const void* input;
  Integers indices;
  Integers offsets_or_lengths;
  const float* weights;
  void* out;
  bool is_row_wise_sparse = false;
  const std::int32_t* compressed_indices_table = nullptr;
};

template <class T>
constexpr RowType row_type_of(bool is_bf16 = false) {
  static_assert(std::is_same_v<T, float> || std::is_same_v<T, std::uint16_t> ||
                    std::is_same_v<T, std::uint8_t>,
                "rows hold float, std::uint16_t or std::uint8_t");
  if (std::is_same_v<T, float>) return RowType::kFloat32;
  if (std::is_same_v<T, std::uint8_t>) return RowType::kInt8;
  return is_bf16 ? RowType::kBfloat16 : RowType::kFloat16;
}

/// Throws unless `bit_rate` is 2 or 4.
FBGEMM_API RowType row_type_of_bit_rate(const char* where, int bit_rate);

FBGEMM_API void check_embedding(const char* where, const EmbeddingOptions& options,
                                const EmbeddingStrides& strides = {});

FBGEMM_API bool run_embedding(const EmbeddingCall& call, const EmbeddingOptions& options,
                              const EmbeddingStrides& strides = {});

/// `strides` is an EmbeddingStrides or nothing.
template <class... Strides>
auto embedding_kernel(const char* where, const EmbeddingOptions& options, Strides... strides) {
  check_embedding(where, options, strides...);
  return [options, strides...](auto... arguments) {
    return run_embedding(EmbeddingCall(arguments...), options, strides...);
  };
}

inline auto row_wise_sparse_kernel(const char* where, const EmbeddingOptions& options) {
  check_embedding(where, options);
  return [options](std::int64_t output_size, std::int64_t index_size, std::int64_t data_size,
                   const void* input, const auto* indices, const auto* offsets_or_lengths,
                   const float* weights, float* out, const std::int32_t* table) {
    EmbeddingCall call(output_size, index_size, data_size, input, indices, offsets_or_lengths,
                       weights, out);
    call.is_row_wise_sparse = true;
    call.compressed_indices_table = table;
    return run_embedding(call, options);
  };
}

}  // namespace briskgemm::detail
