// The entry points to a convolution with a CompressedSparseColumn.
#include "sparse/sparse_conv.h"

#include "base/check.h"
#include "fbgemm/FbgemmI8Spmdm.h"
#include "fbgemm/detail/sparse_stages.h"
#include "fbgemm/sparse_checks.h"

namespace briskgemm {
namespace {

SparseConvolutionBlock checked_block(const char* where, const detail::ConvShape& shape,
                                     const u8* image, i32 zero_point,
                                     const fbgemm::CompressedSparseColumn& b,
                                     const fbgemm::block_type_t& block) {
  check_sparse_conv(where, shape);
  check_between(where, "A_zero_point", zero_point, 0, 255);
  if (static_cast<i64>(b.NumOfCols()) != shape.out_channels) {
    fail(where, ": the sparse matrix has ", b.NumOfCols(),
         " columns, but conv_p has OC = ", shape.out_channels);
  }
  const SparseColumns columns = checked_columns(where, b, block, shape.output_pixels());
  checked_indices(where, "KHs()", b.KHs(), columns, shape.axes[1].kernel);
  checked_indices(where, "KWs()", b.KWs(), columns, shape.axes[2].kernel);
  const IndexBounds used = checked_indices(where, "ICs()", b.ICs(), columns, shape.in_channels);
  if (shape.input_pixels() * shape.in_channels > 0) check_not_null(where, "A", image);
  return {.shape = shape,
          .image = image,
          .zero_point = static_cast<u8>(zero_point),
          .first_pixel = block.row_start,
          .columns = columns,
          .kernel_rows = b.KHs().data(),
          .kernel_columns = b.KWs().data(),
          .channels = b.ICs().data(),
          .used_channels = used};
}

}  // namespace

void detail::SparseConvolution::check(const DenseProduct& dense) const {
  constexpr const char* kStage = "DoSConvOnInpBuffer";
  const ConvShape shape = conv.runnable_shape(kStage);
  if (shape.output_pixels() != dense.rows || shape.out_channels != dense.columns) {
    fail(kStage, ": conv_p gives ", shape.output_pixels(), " pixels of ", shape.out_channels,
         " channels, but the dense product is ", dense.rows, " x ", dense.columns);
  }
  const fbgemm::block_type_t whole{0, dense.rows, 0, dense.columns};
  check_total_depth(kStage, checked_block(kStage, shape, a, a_zero_point, *b, whole).columns,
                    dense.depth);
}

}  // namespace briskgemm

namespace fbgemm {
inline namespace brisk {

void CompressedSparseColumn::SparseConv(const conv_param_t<2>& conv_p, const block_type_t& block,
                                        const std::uint8_t* A, std::int32_t A_zero_point,
                                        bool accumulation, std::int32_t* C, int ldc) const {
  const auto checked = briskgemm::checked_block("SparseConv", conv_p.runnable_shape("SparseConv"),
                                                A, A_zero_point, *this, block);
  const auto sums = briskgemm::checked_sums("SparseConv", block, accumulation, C, ldc);
  if (sums.rows > 0) briskgemm::convolve_sparse(checked, sums);
}

}  // namespace brisk
}  // namespace fbgemm
