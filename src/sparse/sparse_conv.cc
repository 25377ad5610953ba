#include "sparse/sparse_conv.h"

#include "os/scratch.h"
#include "pack/activations.h"
#include "sparse/product.h"

namespace briskgemm {
namespace {

using detail::ConvAxis;
using detail::ConvShape;

class Convolution {
 public:
  explicit Convolution(const SparseConvolutionBlock& block)
      : shape_(block.shape),
        image_(block.image),
        zero_point_(block.zero_point),
        first_pixel_(block.first_pixel),
        y_(shape_.axes[1]),
        x_(shape_.axes[2]),
        kernel_rows_(block.kernel_rows),
        kernel_columns_(block.kernel_columns),
        channels_(block.channels),
        columns_(block.columns) {
    const IndexBounds used = block.used_channels;
    if (used.size() > 0) {
      group_ = used.least / group_channels();
      if (used.most / group_channels() != group_) {
        shape_.groups = 1;
        group_ = 0;
      }
    }
    output_height_ = static_cast<int>(shape_.output_size(1));
    output_width_ = static_cast<int>(shape_.output_size(2));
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
  // The image under one output pixel, and where the kernel's first tap falls in it.
  struct Window {
    const u8* image;
    i64 top;
    i64 left;
  };

  int group_channels() const { return shape_.in_channels / shape_.groups; }

  Window window_of(int block_row) const {
    const int pixel = first_pixel_ + block_row;
    const int line = pixel / output_width_;
    return {.image = image_ + i64{line / output_height_} * y_.input * x_.input * shape_.in_channels,
            .top = y_.position(line % output_height_, 0),
            .left = x_.position(pixel % output_width_, 0)};
  }

  // Null in the padding.
  const u8* source(const Window& window, int kernel_row, int kernel_column) const {
    const i64 y = window.top + kernel_row * y_.dilation;
    const i64 x = window.left + kernel_column * x_.dilation;
    if (!y_.contains(y) || !x_.contains(x)) return nullptr;
    return window.image + (y * x_.input + x) * shape_.in_channels;
  }

  // Turns a tile of pixels at a time into rows of a matrix, and the entries into indices of those.
  void multiply_patches(int depth, const SparseColumns& run, const SumBlock& sums) const {
    const Scratch starts(i64{run.count + 1} * 4);
    const Scratch indices(i64{run.entries()} * 2);
    const int first = run.starts[0];
    const int channels = group_channels();
    for (int j = 0; j <= run.count; ++j) starts.get<i32>()[j] = run.starts[j] - first;
    const int end = run.starts[run.count];
    for (int e = first; e < end; ++e) {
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
      copy_activations(a, {first_pixel_ + done, rows, group_, depth, patches.get()});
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

void convolve_sparse(const SparseConvolutionBlock& block, const SumBlock& sums) {
  Convolution(block).multiply(sums);
}

}  // namespace briskgemm
