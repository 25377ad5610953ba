#include "engine/conv/small_conv.h"

#include <algorithm>
#include <cstring>

#include "engine/conv/weights.h"
#include "engine/small_product.h"

namespace briskgemm {
namespace {

// Past these, copying each patch costs more than planning a window.
constexpr i64 kMostPixels = 16;
constexpr i64 kMostPatchBytes = 3 << 10;
// Past this, it pays to leave out the taps that read only padding.
constexpr i64 kMostProducts = 1 << 17;

// Whether the weights of a column lie in the order of a patch, without gaps.
bool has_plain_order(const PassLayout& layout) {
  return !layout.own_lanes && layout.stepping == Stepping::kChannels &&
         layout.run_bytes() % kStepDepth == 0;
}

// Copies the taps of output pixel (y, x) that lie inside `image`. The rest is padding already.
void copy_patch(const ConvShape& shape, const u8* image, i64 y, i64 x, u8* patch) {
  const ConvAxis& height = shape.axes[1];
  const ConvAxis& width = shape.axes[2];
  const i64 channels = shape.in_channels;
  const i64 left = width.position(x, 0);
  const i64 begin = std::max<i64>(left, 0);
  const i64 end = std::min<i64>(left + width.kernel, width.input);
  if (begin >= end) return;
  for (i64 tap = 0; tap < height.kernel; ++tap) {
    const i64 line = height.position(y, tap);
    if (!height.contains(line)) continue;
    std::memcpy(patch + (tap * width.kernel + begin - left) * channels,
                image + (line * width.input + begin) * channels, (end - begin) * channels);
  }
}

}  // namespace

bool run_small_convolution(const Convolution& conv) {
  const ConvShape& shape = conv.shape;
  const auto& [time, height, width] = shape.axes;
  const bool is_flat = time.kernel == 1 && shape.padded_size(0) == 1 && time.input == 1;
  if (shape.groups != 1 || shape.transposed || conv.signed_input || !is_flat ||
      width.dilation != 1) {
    return false;
  }
  const PassWeights& weights = conv.weights.passes.front();
  const i64 lines = shape.output_size(1);
  const i64 line_pixels = shape.output_size(2);
  const i64 pixels = shape.batch * lines * line_pixels;
  const int depth = weights.matrix.shape.depth;
  if (pixels > kMostPixels || pixels * depth > kMostPatchBytes ||
      pixels * depth * shape.out_channels > kMostProducts || !has_plain_order(weights.layout)) {
    return false;
  }

  alignas(64) u8 patches[kMostPatchBytes];
  const Activations a{
      .data = patches, .rows = static_cast<int>(pixels), .columns = depth, .ld = depth};
  const Weights b = view_weights(weights.matrix);
  const Product product{a, b, conv.to};
  if (!is_small(product)) return false;

  std::memset(patches, conv.padding, pixels * depth);
  const i64 image_bytes = i64{height.input} * width.input * shape.in_channels;
  u8* patch = patches;
  for (i64 n = 0; n < shape.batch; ++n) {
    const u8* const image = static_cast<const u8*>(conv.input) + n * image_bytes;
    for (i64 y = 0; y < lines; ++y) {
      for (i64 x = 0; x < line_pixels; ++x, patch += depth) copy_patch(shape, image, y, x, patch);
    }
  }
  return run_small_product(product);
}

}  // namespace briskgemm
