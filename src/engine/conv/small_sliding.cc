#include "engine/conv/small_sliding.h"

#include <cstring>

#include "engine/conv/weights.h"
#include "engine/small_product.h"
#include "engine/strip.h"
#include "kernel/target.h"

namespace briskgemm {
namespace {

// These bound the arrays on the stack.
constexpr i64 kMostLinePixels = 32;
constexpr i64 kMostLineBytes = 2 << 10;
constexpr int kMostFilterLines = 8;
// Beyond so many products, a plan takes under a tenth of the time.
constexpr i64 kMostSlidingProducts = 1 << 20;

// Whether the kernels that the weights were arranged for can take the image as it is.
bool slides_simply(const Convolution& conv, const PassWeights& weights) {
  const ConvShape& shape = conv.shape;
  const auto& [time, height, width] = shape.axes;
  const AccessKey access = weights.arranged.access;
  // The call may have another count of groups than the weights were packed for.
  if (!slides(access.reading) || access.target != selected_target() ||
      shape.in_channels != shape.out_channels) {
    return false;
  }
  const bool is_simple = shape.is_flat() && !shape.transposed && shape.input_pixels() > 0 &&
                         width.dilation == 1 && width.stride <= kMostSlidingStride &&
                         conv.to.stage == nullptr;
  if (!is_simple || height.kernel > kMostFilterLines || shape.output_size(2) > kMostLinePixels ||
      i64{width.input} * shape.in_channels > kMostLineBytes) {
    return false;
  }
  const i64 pixels = shape.batch * shape.output_size(1) * shape.output_size(2);
  const i64 products = pixels * shape.out_channels * weights.matrix.shape.depth;
  const bool may_have_faster_dot = traits(access.dot).widens;
  return products <= (may_have_faster_dot ? kMostProductsForAnyDot : kMostSlidingProducts);
}

[[gnu::noinline, gnu::flatten]] bool slide(const Convolution& conv, const PassWeights& weights) {
  const ConvShape& shape = conv.shape;
  // Copies, which the compiler knows that no kernel changes.
  const ConvAxis height = shape.axes[1];
  const ConvAxis width = shape.axes[2];
  const i64 channels = shape.in_channels;
  const AccessKey access =
      with_filter(weights.arranged.access, weights.layout, width.stride, conv.signed_input);
  const StripEpilogue strip(conv.to, {Dot::kBytes, shape.depth()}, {0, channels}, channels,
                            access.target);
  if (strip.to().stage != nullptr) return false;
  const LoweredEpilogue& epilogue = strip.lowered();

  const i64 pixels = shape.output_size(2);
  const i64 line_bytes = width.input * channels;
  const i64 c_pitch = conv.to.ldc * output_bytes(epilogue.key.output);
  i64 a_rows[kMostLinePixels];
  i64 c_rows[kMostLinePixels];
  for (i64 x = 0; x < pixels; ++x) a_rows[x] = width.position(x, 0) * channels;
  fill_rows(c_rows, pixels, c_pitch);
  alignas(64) u8 padding[kMostLineBytes];
  std::memset(padding, conv.padding_in_image(), line_bytes);
  Tap taps[kMostFilterLines];

  KernelArgs args;
  args.a = static_cast<const u8*>(conv.input);
  args.a_rows = a_rows;
  args.taps = taps;
  args.taps_end = taps + height.kernel - access.last_lines;
  args.sliding = {.column_bytes = channels,
                  .line_bytes = line_bytes,
                  .padding_bytes = conv.padding * 0x01010101U};
  args.b = panel_at(weights.matrix, 0);
  args.panel_bytes = panel_bytes(weights.matrix.shape);
  args.arranged_b = weights.arranged.data.get();
  args.epilogue = &epilogue.args;
  args.epilogue_column = 0;
  args.c = static_cast<u8*>(conv.to.c);
  args.c_rows = c_rows;
  args.residual_offset = address_difference(conv.to.residual, conv.to.c);

  KernelKey key{access, {.starts = epilogue.args.starts != nullptr}, epilogue.key};
  if (conv.to.residual != nullptr) key.epilogue.residual = Residual::kAdded;
  const BlockShape block{.key = key, .rows = pixels, .columns = channels};
  const Tiling& tiling = remembered_tiles(block);
  const i64 lines = shape.output_size(1);
  for (i64 n = 0; n < shape.batch; ++n) {
    for (i64 y = 0; y < lines; ++y, args.c += pixels * c_pitch) {
      for (int tap = 0; tap < height.kernel; ++tap) {
        const i64 line = height.position(y, tap);
        taps[tap].offset = height.contains(line) ? (n * height.input + line) * line_bytes
                                                 : address_difference(padding, args.a);
      }
      run_launches(tiling, args);
    }
  }
  return true;
}

}  // namespace

bool run_small_sliding(const Convolution& conv) {
  const PassWeights& weights = conv.weights.passes.front().fastest();
  return slides_simply(conv, weights) && slide(conv, weights);
}

}  // namespace briskgemm
