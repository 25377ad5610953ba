// A sparse int8 matrix, and its products with dense uint8 activations.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "fbgemm/ConvUtils.h"
#include "fbgemm/FbgemmBuild.h"
#include "fbgemm/Utils.h"

namespace fbgemm {
inline namespace brisk {

/// Holds the few large weights that would keep a dense matrix from accumulating in 16 bits.
/// briskgemm/outliers.h builds one from a weight matrix, or you can fill the arrays yourself.
///
/// Column j owns the entries from ColPtr()[j] up to ColPtr()[j + 1], in any order. Entries at the
/// same place add up. With G groups of Kg x N weights, the matrix is Kg x (G * N).
///
/// The products are exact. They check their arguments and every entry that they are about to use,
/// and throw std::invalid_argument before they write anything. Threads may share a const matrix.
class FBGEMM_API CompressedSparseColumn {
 public:
  /// A matrix of zeros.
  CompressedSparseColumn(int num_of_rows, int num_of_cols);

  /// Where each column's entries start, and then where the last column's end.
  std::vector<std::int32_t>& ColPtr() { return column_starts_; }
  const std::vector<std::int32_t>& ColPtr() const { return column_starts_; }

  /// Each entry's weight.
  std::vector<std::int8_t>& Values() { return values_; }
  const std::vector<std::int8_t>& Values() const { return values_; }

  /// Each entry's row, for SpMDM. The type limits such a matrix to 32,768 rows.
  std::vector<std::int16_t>& RowIdx() { return rows_; }
  const std::vector<std::int16_t>& RowIdx() const { return rows_; }

  /// Each entry's kernel row, kernel column and input channel, for SparseConv. Channels are
  /// counted across groups.
  std::vector<std::int16_t>& KHs() { return kernel_rows_; }
  const std::vector<std::int16_t>& KHs() const { return kernel_rows_; }
  std::vector<std::int16_t>& KWs() { return kernel_columns_; }
  const std::vector<std::int16_t>& KWs() const { return kernel_columns_; }
  std::vector<std::int16_t>& ICs() { return channels_; }
  const std::vector<std::int16_t>& ICs() const { return channels_; }

  std::size_t NumOfRows() const { return static_cast<std::size_t>(row_count_); }
  std::size_t NumOfCols() const { return column_starts_.empty() ? 0 : column_starts_.size() - 1; }
  std::int32_t NumOfNonZeros() const { return column_starts_.empty() ? 0 : column_starts_.back(); }

  /// Entries per element; 0 for a matrix without elements.
  double Density() const;

  /// Whether there are fewer than 0.3 entries per row.
  bool IsHyperSparse() const;

  /// Computes `block` of A x this matrix, and adds it to C or overwrites C with it.
  /// `A` is the origin of the whole left operand, `C` the origin of the block.
  void SpMDM(const block_type_t& block, const std::uint8_t* A, int lda, bool accumulation,
             std::int32_t* C, int ldc) const;

  /// As SpMDM, for the convolution of the N, H, W, C image `A`: a row is an output pixel and a
  /// column an output channel. Padding reads as `A_zero_point`. The convolution may be dilated but
  /// not transposed.
  void SparseConv(const conv_param_t<2>& conv_p, const block_type_t& block, const std::uint8_t* A,
                  std::int32_t A_zero_point, bool accumulation, std::int32_t* C, int ldc) const;

 private:
  int row_count_;
  std::vector<std::int32_t> column_starts_;
  std::vector<std::int8_t> values_;
  std::vector<std::int16_t> rows_;
  std::vector<std::int16_t> kernel_rows_;
  std::vector<std::int16_t> kernel_columns_;
  std::vector<std::int16_t> channels_;
};

}  // namespace brisk
}  // namespace fbgemm
