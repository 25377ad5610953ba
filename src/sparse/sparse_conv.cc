// The product of a sparse matrix with the patches of an image.
#include "base/check.h"
#include "fbgemm/FbgemmI8Spmdm.h"
#include "fbgemm/detail/sparse_stages.h"
#include "os/scratch.h"
#include "pack/activations.h"
#include "sparse/checks.h"
#include "sparse/product.h"

namespace briskgemm {
namespace {

using detail::ConvAxis;
using detail::ConvShape;
using fbgemm::block_type_t;
using fbgemm::CompressedSparseColumn;

// A checked block of a sparse convolution.
class Convolution {
 public:
  Convolution(const char* where, const ConvShape& shape, const u8* image, i32 zero_point,
              const CompressedSparseColumn& b, const block_type_t& block)
      : shape_(shape),
        image_(image),
        zero_point_(static_cast<u8>(zero_point)),
        first_pixel_(block.row_start),
        y_(shape.axes[1]),
        x_(shape.axes[2]),
        kernel_rows_(b.KHs().data()),
        kernel_columns_(b.KWs().data()),
        channels_(b.ICs().data()) {
    shape.check_runnable(where);
    check_sparse_conv(where, shape);
    check_between(where, "A_zero_point", zero_point, 0, 255);
    if (static_cast<i64>(b.NumOfCols()) != shape.out_channels) {
      fail(where, ": the sparse matrix has ", b.NumOfCols(),
           " columns, but conv_p has OC = ", shape.out_channels);
    }
    columns_ = checked_columns(where, b, block, shape.output_pixels());
    checked_indices(where, "KHs()", b.KHs(), columns_, y_.kernel);
    checked_indices(where, "KWs()", b.KWs(), columns_, x_.kernel);
    const Range used = checked_indices(where, "ICs()", b.ICs(), columns_, shape.in_channels);
    if (shape.input_pixels() * shape.in_channels > 0) check_not_null(where, "A", image);
    if (used.size() > 0) {
      group_ = used.least / group_channels();
      if (used.most / group_channels() != group_) {
        shape_.groups = 1;
        group_ = 0;
      }
    }
    output_height_ = static_cast<int>(shape.output_size(1));
    output_width_ = static_cast<int>(shape.output_size(2));
  }

  void multiply(const SumBlock& sums) const {
    const i64 depth = i64{shape_.taps()} * group_channels();
    for_each_run(columns_, sums, [&](const SparseColumns& run, const SumBlock& block) {
      // The patches are copied once more than a matrix would be.
      if (depth <= kMaxSparseRows && tiles_pay(block.rows, 2 * depth, run, 6)) {
        multiply_patches(static_cast<int>(depth), run, block);
      } else {
        multiply_by_entries(run, block, [&](int i) {
          return [this, window = window_of(i)](int e) {
            const u8* pixel = source(window, kernel_rows_[e], kernel_columns_[e]);
            return pixel == nullptr ? zero_point_ : pixel[channels_[e]];
          };
        });
      }
    });
  }

 private:
  // The image under one output pixel, and the kernel's top left corner in it.
  struct Window {
    const u8* image;
    int top;
    int left;
  };

  int group_channels() const { return shape_.in_channels / shape_.groups; }

  Window window_of(int block_row) const {
    const int pixel = first_pixel_ + block_row;
    const int line = pixel / output_width_;
    return {image_ + i64{line / output_height_} * y_.input * x_.input * shape_.in_channels,
            line % output_height_ * y_.stride - y_.pad_before,
            pixel % output_width_ * x_.stride - x_.pad_before};
  }

  // Null in the padding.
  const u8* source(const Window& window, int kernel_row, int kernel_column) const {
    const int y = window.top + kernel_row * y_.dilation;
    const int x = window.left + kernel_column * x_.dilation;
    if (y < 0 || y >= y_.input || x < 0 || x >= x_.input) return nullptr;
    return window.image + (i64{y} * x_.input + x) * shape_.in_channels;
  }

  // Turns a tile of pixels at a time into rows of a matrix, and the entries into indices of those.
  void multiply_patches(int depth, const SparseColumns& run, const SumBlock& sums) const {
    const Scratch starts(i64{run.count + 1} * 4);
    const Scratch indices(i64{run.entries()} * 2);
    const int first = run.starts[0];
    const int channels = group_channels();
    for (int j = 0; j <= run.count; ++j) starts.get<i32>()[j] = run.starts[j] - first;
    for (int e = first, end = run.starts[run.count]; e < end; ++e) {
      const int tap = kernel_rows_[e] * x_.kernel + kernel_columns_[e];
      indices.get<i16>()[e - first] = static_cast<i16>((tap - group_) * channels + channels_[e]);
    }
    const SparseColumns b{
        run.count, starts.get<i32>(), indices.get<i16>(), run.values + first, {0, depth - 1}};

    const Activations a{.kind = Activations::Kind::kPatches,
                        .data = image_,
                        .zero_point = zero_point_,
                        .conv = &shape_};
    const Scratch patches(scratch_pitch(depth) * kSparseTileRows);
    for (i64 done = 0; done < sums.rows; done += kSparseTileRows) {
      const int rows = static_cast<int>(std::min<i64>(kSparseTileRows, sums.rows - done));
      copy_activations(a,
                       {first_pixel_ + done, rows, group_, depth, patches.get(), nullptr, nullptr});
      multiply_by_tiles(patches.get(), scratch_pitch(depth), b,
                        {sums.data + done * sums.ld, sums.ld, rows, sums.accumulate});
    }
  }

  ConvShape shape_;  // With one group, unless the entries all read `group_`.
  const u8* image_;
  u8 zero_point_;
  int first_pixel_;
  ConvAxis y_;
  ConvAxis x_;
  const i16* kernel_rows_;
  const i16* kernel_columns_;
  const i16* channels_;
  SparseColumns columns_;
  int group_ = 0;
  int output_height_;
  int output_width_;
};

}  // namespace

void detail::SparseConvolution::check(const DenseProduct& dense) const {
  constexpr const char* kStage = "DoSConvOnInpBuffer";
  const ConvShape shape = conv.shape();
  shape.check_runnable(kStage);
  if (shape.output_pixels() != dense.rows || shape.out_channels != dense.columns) {
    fail(kStage, ": conv_p gives ", shape.output_pixels(), " pixels of ", shape.out_channels,
         " channels, but the dense product is ", dense.rows, " x ", dense.columns);
  }
  const Convolution whole(kStage, shape, a, a_zero_point, *b, {0, dense.rows, 0, dense.columns});
}

}  // namespace briskgemm

namespace fbgemm {
inline namespace brisk {

void CompressedSparseColumn::SparseConv(const conv_param_t<2>& conv_p, const block_type_t& block,
                                        const std::uint8_t* A, std::int32_t A_zero_point,
                                        bool accumulation, std::int32_t* C, int ldc) const {
  const briskgemm::Convolution conv("SparseConv", conv_p.shape(), A, A_zero_point, *this, block);
  const auto sums = briskgemm::checked_sums("SparseConv", block, accumulation, C, ldc);
  if (sums.rows > 0) conv.multiply(sums);
}

}  // namespace brisk
}  // namespace fbgemm
