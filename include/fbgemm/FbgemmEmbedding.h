// Embedding bags: each output row is the weighted sum, or the mean, of some rows of a table.
// docs/embedding-bags.md gives the row formats and the arithmetic.
//
// IndexType and OffsetType are int32_t or int64_t. InType is float, uint16_t or uint8_t. OutType is
// float or uint16_t, or uint8_t for copies of rows. A uint16_t is FP16 unless its is_bf16 flag is
// set. `prefetch` and THREAD_LOCAL are ignored.
//
// A generator compiles nothing, and throws std::invalid_argument for a bad argument. Its kernel may
// be copied and shared between threads. The kernel throws nothing, and returns false for a bad
// index, length, size or pointer; earlier bags then hold their results, and later ones are
// untouched.
#pragma once

#include <cstdint>
#include <functional>

#include "fbgemm/FbgemmBuild.h"
#include "fbgemm/detail/embedding.h"

namespace fbgemm {
inline namespace brisk {

/// Sums `output_size` bags, which together use up the `index_size` indices, from a table of
/// `data_size` rows.
template <typename InType, typename IndexType, typename OffsetType = std::int32_t,
          typename OutType = float>
class EmbeddingSpMDMKernelSignature {
 public:
  using Type =
      std::function<bool(std::int64_t output_size, std::int64_t index_size, std::int64_t data_size,
                         const InType* input, const IndexType* indices,
                         const OffsetType* offsets_or_lengths, const float* weights, OutType* out)>;
};

/// The same for a table that lacks its pruned rows. `compressed_indices_table` has `data_size`
/// entries: the row of each index, or -1 to skip it.
template <typename InType, typename IndexType, typename OffsetType = std::int32_t>
class EmbeddingSpMDMRowWiseSparseKernelSignature {
 public:
  using Type = std::function<bool(
      std::int64_t output_size, std::int64_t index_size, std::int64_t data_size,
      const InType* input, const IndexType* indices, const OffsetType* offsets_or_lengths,
      const float* weights, float* out, const std::int32_t* compressed_indices_table)>;
};

/// For rows of `block_size` floats, 16-bit floats or 8-bit codes. With `use_offsets` the kernel
/// takes output_size + 1 offsets, and otherwise output_size lengths.
template <typename InType, typename IndexType, typename OffsetType = std::int32_t,
          typename OutType = float, bool THREAD_LOCAL = false>
typename EmbeddingSpMDMKernelSignature<InType, IndexType, OffsetType, OutType>::Type
GenerateEmbeddingSpMDM(std::int64_t block_size, bool has_weight, bool normalize_by_lengths,
                       [[maybe_unused]] int prefetch = 16, bool is_weight_positional = false,
                       bool use_offsets = true, bool is_bf16_out = false, bool is_bf16_in = false) {
  namespace detail = briskgemm::detail;
  return detail::embedding_kernel(
      __func__, {block_size, detail::row_type_of<InType>(is_bf16_in),
                 detail::row_type_of<OutType>(is_bf16_out), has_weight, normalize_by_lengths,
                 is_weight_positional, use_offsets});
}

/// Strides count elements of their own type, and -1 means that there are no gaps. Without
/// `scale_bias_last`, a row of codes starts with its scale and bias in FP16, and index -1 is
/// skipped. With `no_bag`, each output row comes from one index.
template <typename InType, typename IndexType, typename OffsetType = std::int32_t,
          typename OutType = float, bool THREAD_LOCAL = false>
typename EmbeddingSpMDMKernelSignature<InType, IndexType, OffsetType, OutType>::Type
GenerateEmbeddingSpMDMWithStrides(std::int64_t block_size, bool has_weight,
                                  bool normalize_by_lengths, [[maybe_unused]] int prefetch = 16,
                                  bool is_weight_positional = false, bool use_offsets = true,
                                  std::int64_t output_stride = -1, std::int64_t input_stride = -1,
                                  bool scale_bias_last = true, bool no_bag = false,
                                  bool is_bf16_out = false, bool is_bf16_in = false) {
  namespace detail = briskgemm::detail;
  return detail::embedding_kernel(
      __func__,
      {block_size, detail::row_type_of<InType>(is_bf16_in),
       detail::row_type_of<OutType>(is_bf16_out), has_weight, normalize_by_lengths,
       is_weight_positional, use_offsets},
      detail::EmbeddingStrides{output_stride, input_stride, scale_bias_last, no_bag});
}

/// For codes of 2 or 4 bits.
template <typename IndexType, typename OffsetType = std::int32_t, typename OutType = float>
typename EmbeddingSpMDMKernelSignature<std::uint8_t, IndexType, OffsetType, OutType>::Type
GenerateEmbeddingSpMDMNBit(int bit_rate, std::int64_t block_size, bool has_weight,
                           bool normalize_by_lengths, [[maybe_unused]] int prefetch = 16,
                           bool is_weight_positional = false, bool use_offsets = true) {
  namespace detail = briskgemm::detail;
  return detail::embedding_kernel(
      __func__,
      {block_size, detail::row_type_of_bit_rate(__func__, bit_rate), detail::row_type_of<OutType>(),
       has_weight, normalize_by_lengths, is_weight_positional, use_offsets});
}

/// With `no_bag` the kernel only copies 4-bit rows, for an `output_bit_rate` of 4 and an OutType of
/// uint8_t, and otherwise returns false. `input_stride` then spaces the output rows too.
template <typename IndexType, typename OffsetType = std::int32_t, typename OutType = float,
          bool THREAD_LOCAL = false>
typename EmbeddingSpMDMKernelSignature<std::uint8_t, IndexType, OffsetType, OutType>::Type
GenerateEmbeddingSpMDMNBitWithStrides(int input_bit_rate, std::int64_t block_size, bool has_weight,
                                      bool normalize_by_lengths, [[maybe_unused]] int prefetch = 16,
                                      bool is_weight_positional = false, bool use_offsets = true,
                                      std::int64_t output_stride = -1,
                                      std::int64_t input_stride = -1, bool scale_bias_last = true,
                                      bool is_bf16_out = false, bool no_bag = false,
                                      int output_bit_rate = -1) {
  namespace detail = briskgemm::detail;
  return detail::embedding_kernel(
      __func__,
      {block_size, detail::row_type_of_bit_rate(__func__, input_bit_rate),
       detail::row_type_of<OutType>(is_bf16_out), has_weight, normalize_by_lengths,
       is_weight_positional, use_offsets},
      detail::EmbeddingStrides{output_stride, input_stride, scale_bias_last, no_bag,
                               output_bit_rate});
}

template <typename InType, typename IndexType, typename OffsetType = std::int32_t>
typename EmbeddingSpMDMRowWiseSparseKernelSignature<InType, IndexType, OffsetType>::Type
GenerateEmbeddingSpMDMRowWiseSparse(std::int64_t block_size, bool has_weight,
                                    bool normalize_by_lengths, [[maybe_unused]] int prefetch = 16,
                                    bool is_weight_positional = false, bool use_offsets = true) {
  namespace detail = briskgemm::detail;
  return detail::row_wise_sparse_kernel(
      __func__, {block_size, detail::row_type_of<InType>(), detail::row_type_of<float>(),
                 has_weight, normalize_by_lengths, is_weight_positional, use_offsets});
}

template <typename IndexType, typename OffsetType = std::int32_t>
typename EmbeddingSpMDMRowWiseSparseKernelSignature<std::uint8_t, IndexType, OffsetType>::Type
GenerateEmbeddingSpMDMNBitRowWiseSparse(int bit_rate, std::int64_t block_size, bool has_weight,
                                        bool normalize_by_lengths,
                                        [[maybe_unused]] int prefetch = 16,
                                        bool is_weight_positional = false,
                                        bool use_offsets = true) {
  namespace detail = briskgemm::detail;
  return detail::row_wise_sparse_kernel(
      __func__,
      {block_size, detail::row_type_of_bit_rate(__func__, bit_rate), detail::row_type_of<float>(),
       has_weight, normalize_by_lengths, is_weight_positional, use_offsets});
}

/// Replaces each index by its entry in `compressed_indices_mapping`, and drops those that become -1
/// together with their weights, which may be null. `offsets` and `out_offsets` have `offsets_numel`
/// entries that start at 0. Throws std::invalid_argument for a negative index or a bad offset; the
/// mapping's length is not given, so the caller must keep the indices below it.
template <typename IndexType>
FBGEMM_API void compressed_indices_remap(std::int32_t offsets_numel, const IndexType* indices,
                                         const std::int32_t* compressed_indices_mapping,
                                         const IndexType* offsets, const float* weights,
                                         IndexType* out_indices, IndexType* out_offsets,
                                         float* out_weights);

}  // namespace brisk
}  // namespace fbgemm
