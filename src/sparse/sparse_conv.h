// The product of a sparse matrix with the patches of an image.
#pragma once

#include "briskgemm/detail/conv_shape.h"
#include "sparse/kernels.h"

namespace briskgemm {

// Some output pixels and channels of a two-dimensional convolution that has passed its checks.
struct SparseConvolutionBlock {
  detail::ConvShape shape;
  const u8* image;
  u8 zero_point;
  int first_pixel;
  SparseColumns columns;  // Its `rows` are unused: the three arrays below place the entries.
  const i16* kernel_rows;
  const i16* kernel_columns;
  const i16* channels;  // Counted across groups.
  IndexBounds used_channels;
};

// Needs at least one row of sums.
void convolve_sparse(const SparseConvolutionBlock& block, const SumBlock& sums);

}  // namespace briskgemm
