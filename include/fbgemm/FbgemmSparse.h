// Sparse weights times dense activations: C (M x N) = A (M x K, sparse) * B (K x N), all row-major.
// Bad arguments throw std::invalid_argument before anything is written. See docs/sparse-weights.md.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <vector>

#include "briskgemm/detail/sparse_weights.h"
#include "fbgemm/FbgemmBuild.h"
#include "fbgemm/Utils.h"

namespace fbgemm {
inline namespace brisk {

/// The nonzeros of a matrix, by row. Row i owns the entries from rowPtr[i] up to rowPtr[i + 1].
template <typename T>
struct CSRMatrix {
  std::vector<int> rowPtr;
  std::vector<int> colIdx;
  std::vector<T> values;
};

/// Int8 weights in blocks of 1 x 4, of which only those with a nonzero are stored.
template <typename T = std::int8_t, int ROW_BLOCK = 1, int COL_BLOCK = 4>
struct BCSRMatrix {
  static_assert(std::is_same_v<T, std::int8_t> && ROW_BLOCK == 1 && COL_BLOCK == 4,
                "sparse weights are int8_t, in blocks of 1 x 4");

  using DTYPE = T;
  static constexpr int RB = ROW_BLOCK;
  static constexpr int CB = COL_BLOCK;
  /// The columns are cut into tiles of this many.
  static constexpr int COLTILE = briskgemm::detail::kSparseTileDepth;

  /// The blocks of tile t and row i run from rowBPtr[t * R + i] up to the next entry.
  std::vector<int> rowBPtr;
  /// Each block's number within its tile.
  std::vector<int> colBIdx;
  /// Four for each block.
  std::vector<DTYPE> values;
  /// The sum of each row.
  std::vector<std::int32_t> row_offsets;
  int R;
  int C;

  /// Leaves the arrays empty, for pack() or the caller to fill.
  BCSRMatrix(int Rows, int Cols);

  /// Replaces the arrays with those of a dense R x C matrix.
  void pack(const DTYPE* src, std::size_t ld);
  void pack(const DTYPE* src) { pack(src, static_cast<std::size_t>(C)); }

  /// Writes the dense matrix, zeros included.
  void unpack(DTYPE* dst, std::size_t ld) const;
  void unpack(DTYPE* dst) const { unpack(dst, static_cast<std::size_t>(C)); }
};

/// T is float or std::int8_t.
template <typename T>
FBGEMM_API std::unique_ptr<CSRMatrix<T>> fbgemmDenseToCSR(int R, int C, const T* inp, int ld);

template <typename T>
std::unique_ptr<CSRMatrix<T>> fbgemmDenseToCSR(int R, int C, const T* inp) {
  return fbgemmDenseToCSR(R, C, inp, C);
}

template <typename T = std::int8_t, int RB = 1, int CB = 4>
std::unique_ptr<BCSRMatrix<T, RB, CB>> fbgemmDenseToBCSR(int R, int C, const T* inp, int ld) {
  auto matrix = std::make_unique<BCSRMatrix<T, RB, CB>>(R, C);
  matrix->pack(inp, static_cast<std::size_t>(ld));
  return matrix;
}

template <typename T = std::int8_t, int RB = 1, int CB = 4>
std::unique_ptr<BCSRMatrix<T, RB, CB>> fbgemmDenseToBCSR(int R, int C, const T* inp) {
  return fbgemmDenseToBCSR<T, RB, CB>(R, C, inp, C);
}

/// C = A * B, or C += A * B with `accum`, for the arrays of a CSRMatrix. Each element is one chain
/// of fused multiply-adds over its row's entries. B has a row for every index in `col_idx`.
FBGEMM_API void SparseDenseMM(int M, int N, const int* row_ptr, const int* col_idx,
                              const float* values, const float* B, int ldb, float* C, int ldc,
                              bool accum = false);

/// How the sums of a product become bytes, where a row is an output channel. "By channel" means an
/// entry for each row at OUT_CHANNEL granularity, and a single one at TENSOR.
struct trRequantizationParams_t {
  std::int32_t act_zero_point;
  const std::int32_t* weight_zero_points;  ///< By channel. Null stands for zeros.
  std::int32_t C_zero_point;
  const float C_scale;
  const std::int32_t* weight_row_offsets;  ///< The sum of each row of the weights.
  const std::int32_t* act_col_offsets;     ///< One for each column of the block.
  const float* bias;                       ///< One for each row, or null.
  const float* act_times_w_scale;          ///< By channel.
};

}  // namespace brisk
}  // namespace fbgemm

namespace briskgemm::detail {

/// The template arguments of the two functions below.
struct RowRequantizing {
  bool relu;
  bool per_row;
  bool act_symmetric;
  bool weight_symmetric;
  bool has_bias;
};

template <fbgemm::QuantizationGranularity kGranularity>
constexpr bool is_per_row() {
  static_assert(kGranularity != fbgemm::QuantizationGranularity::GROUP,
                "sparse weights have TENSOR or OUT_CHANNEL granularity");
  return kGranularity == fbgemm::QuantizationGranularity::OUT_CHANNEL;
}

struct SparseInt8Call {
  int columns;
  const fbgemm::BCSRMatrix<>* weights;
  const std::uint8_t* b;
  int ldb;
  std::int32_t* sums;
  std::uint8_t* bytes;
  int ldc;
  bool accumulate;
  bool relu;
  bool per_row;
};

void run_sparse_int8(const SparseInt8Call& call, const fbgemm::trRequantizationParams_t& params,
                     int thread_id, int num_threads);

void run_row_requantizing(std::uint8_t* out, const std::int32_t* inp,
                          const fbgemm::block_type_t& block, int ld_out, int ld_in,
                          const fbgemm::trRequantizationParams_t& params, RowRequantizing how);

}  // namespace briskgemm::detail

namespace fbgemm {
inline namespace brisk {

/// Computes one thread id's share of the exact product, and leaves it in C_i32, added to what was
/// there if `accum`. C_u8 gets those sums as trRequantizeOpt rounds them. Refuses a weight zero
/// point other than 0, since the blocks that were left out would not stand for zeros.
template <bool FUSE_RELU, QuantizationGranularity Q_GRAN>
void fbgemmSparseDenseInt8MM(int N, const std::unique_ptr<BCSRMatrix<>>& bcsr,
                             const std::uint8_t* B, int ldb, std::int32_t* C_i32,
                             std::uint8_t* C_u8, int ldc, const trRequantizationParams_t& rParams,
                             bool accum = false, int thread_id = 0, int num_threads = 1) {
  briskgemm::detail::run_sparse_int8({N, bcsr.get(), B, ldb, C_i32, C_u8, ldc, accum, FUSE_RELU,
                                      briskgemm::detail::is_per_row<Q_GRAN>()},
                                     rParams, thread_id, num_threads);
}

/// Rounds a block of sums to bytes. `out` is the origin of the whole matrix, `inp` that of the
/// block. With s = act_times_w_scale, and an exact x:
///
///     x = sum - act_zero_point * weight_row_offsets[i] - act_col_offsets[j] * weight_zero_point
///     out = clamp(round((float(x) + bias[i] / s) * (s / C_scale)) + C_zero_point)
///
/// ACT_SYMMETRIC says that the activations' zero point is 0, and WEIGHT_SYMMETRIC that the weights'
/// is, so that their terms are not read.
template <bool FUSE_RELU, bool ACT_SYMMETRIC, bool WEIGHT_SYMMETRIC, bool HAS_BIAS,
          QuantizationGranularity Q_GRAN>
void trRequantizeOpt(std::uint8_t* out, const std::int32_t* inp, const block_type_t& block,
                     int ld_out, int ld_in, const trRequantizationParams_t& rParams) {
  briskgemm::detail::run_row_requantizing(out, inp, block, ld_out, ld_in, rParams,
                                          {FUSE_RELU, briskgemm::detail::is_per_row<Q_GRAN>(),
                                           ACT_SYMMETRIC, WEIGHT_SYMMETRIC, HAS_BIAS});
}

}  // namespace brisk
}  // namespace fbgemm
