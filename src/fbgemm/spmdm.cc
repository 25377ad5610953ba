// CompressedSparseColumn, and its product with a matrix.
#include <limits>

#include "base/check.h"
#include "fbgemm/FbgemmI8Spmdm.h"
#include "fbgemm/detail/sparse_stages.h"
#include "fbgemm/sparse_checks.h"
#include "sparse/product.h"

namespace briskgemm {
namespace {

using fbgemm::block_type_t;
using fbgemm::CompressedSparseColumn;

// A has `groups` times as many columns as b has rows.
[[gnu::always_inline]] inline SparseColumns checked_operands(const char* where, const u8* a,
                                                             int lda,
                                                             const CompressedSparseColumn& b,
                                                             int groups,
                                                             const block_type_t& block) {
  const auto depth = static_cast<i64>(b.NumOfRows());
  if (depth > kMaxSparseRows) {
    fail(where, ": the sparse matrix has ", depth, " rows, but RowIdx() can name only ",
         kMaxSparseRows);
  }
  SparseColumns columns = checked_columns(where, b, block, std::numeric_limits<int>::max());
  columns.rows = b.RowIdx().data();
  columns.used_rows =
      checked_indices(where, "RowIdx()", b.RowIdx(), columns, static_cast<int>(depth));
  check_at_least(where, "lda", lda, groups * depth);
  if (block.row_size > 0 && block.col_size > 0 && depth > 0) check_not_null(where, "A", a);
  return columns;
}

constexpr const char* kStage = "DoSpmdmOnInpBuffer";

i64 checked_group_columns(const CompressedSparseColumn& b, int groups) {
  const auto columns = static_cast<i64>(b.NumOfCols());
  check_at_least(kStage, "groups", groups, 1);
  if (columns % groups != 0) {
    fail(kStage, ": groups = ", groups, " must divide the ", columns, " columns of B_csc");
  }
  return columns / groups;
}

}  // namespace

void detail::SparseProduct::check(const DenseProduct& dense) const {
  checked_group_columns(*b, groups);
  const auto depth = static_cast<i64>(b->NumOfRows());
  // One group of full depth also does for a grouped product: its rows count across the groups.
  if (static_cast<i64>(b->NumOfCols()) != dense.columns || dense.groups % groups != 0 ||
      groups * depth != i64{dense.groups} * dense.depth) {
    fail(kStage, ": B_csc is ", depth, " x ", b->NumOfCols(), " with groups = ", groups,
         ", but the dense weights are ", dense.depth, " x ", dense.columns,
         " with groups = ", dense.groups);
  }
  const block_type_t whole{0, dense.rows, 0, dense.columns};
  check_total_depth(kStage, checked_operands(kStage, a, lda, *b, groups, whole), dense.depth);
}

void detail::SparseProduct::add_to(i32* sums, int ld, const block_type_t& block) const {
  const i64 group_columns = checked_group_columns(*b, groups);
  const SparseColumns columns = checked_operands(kStage, a, lda, *b, groups, block);
  const SumBlock to = checked_sums(kStage, block, true, sums, ld);
  if (to.rows == 0) return;
  const i64 group = block.col_start / group_columns;
  if (block.col_start % group_columns + block.col_size > group_columns) {
    fail(kStage, ": block.col_size is ", block.col_size, ", which leads from column ",
         block.col_start, " out of its group of ", group_columns);
  }
  multiply_sparse(a + i64{block.row_start} * lda + group * b->NumOfRows(), lda, columns, to);
}

}  // namespace briskgemm

namespace fbgemm {
inline namespace brisk {

CompressedSparseColumn::CompressedSparseColumn(int num_of_rows, int num_of_cols)
    : row_count_(num_of_rows) {
  briskgemm::check_at_least("CompressedSparseColumn", "num_of_rows", num_of_rows, 0);
  briskgemm::check_at_least("CompressedSparseColumn", "num_of_cols", num_of_cols, 0);
  column_starts_.resize(static_cast<std::size_t>(num_of_cols) + 1);
}

double CompressedSparseColumn::Density() const {
  const auto elements = static_cast<double>(NumOfRows() * NumOfCols());
  return elements == 0 ? 0 : NumOfNonZeros() / elements;
}

bool CompressedSparseColumn::IsHyperSparse() const {
  return std::int64_t{10} * NumOfNonZeros() < std::int64_t{3} * row_count_;
}

void CompressedSparseColumn::SpMDM(const block_type_t& block, const std::uint8_t* A, int lda,
                                   bool accumulation, std::int32_t* C, int ldc) const {
  const auto columns = briskgemm::checked_operands("SpMDM", A, lda, *this, 1, block);
  const auto sums = briskgemm::checked_sums("SpMDM", block, accumulation, C, ldc);
  if (sums.rows == 0) return;
  briskgemm::multiply_sparse(A + std::int64_t{block.row_start} * lda, lda, columns, sums);
}

}  // namespace brisk
}  // namespace fbgemm
