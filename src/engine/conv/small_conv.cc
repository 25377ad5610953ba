#include "engine/conv/small_conv.h"

#include "engine/conv/weights.h"
#include "kernel/target.h"

namespace briskgemm {
namespace {

// These bound the arrays on the stack.
constexpr i64 kMostImageBytes = 4 << 10;
constexpr int kMostPatchLines = 8;

// Past this, it pays to leave out the taps that read only padding; sooner if most of them do.
i64 most_products(const ConvShape& shape) {
  const bool is_mostly_padding = 2 * shape.input_pixels() < i64{shape.batch} * shape.taps();
  return is_mostly_padding ? 50'000 : 130'000;
}

// Whether each line of the filter is one run of bytes in the image.
bool has_line_runs(const ConvShape& shape) {
  return shape.groups == 1 && !shape.transposed && shape.axes[2].dilation == 1;
}

[[gnu::noinline, gnu::flatten]] bool multiply_patches(const Convolution& conv, i64 lines,
                                                      i64 line_pixels) {
  const ConvShape& shape = conv.shape;
  const auto& [time, height, width] = shape.axes;
  const i64 channels = shape.in_channels;
  const i64 line_bytes = width.input * channels;
  const i64 line_pitch = shape.padded_size(2) * channels;
  const i64 image_pitch = shape.padded_size(1) * line_pitch;
  const i64 bytes = shape.batch * image_pitch;

  // Kernels may read a margin before a run, and a whole step of a shorter one.
  alignas(64) u8 buffer[kMarginBytes + kMostImageBytes + kMarginBytes];
  u8* const images = buffer + kMarginBytes;
  const ByteOps& ops = simd_ops<ByteOps>();
  const i64 filled = round_up(kMarginBytes + bytes + kStepDepth, 64);
  ops.fill(buffer, 1, filled, filled, conv.padding);
  i64 rows[kMostSmallRows];
  int count = 0;
  for (i64 n = 0; n < shape.batch; ++n) {
    const u8* const image = static_cast<const u8*>(conv.input) + n * height.input * line_bytes;
    const i64 corner = height.pad_before * line_pitch + width.pad_before * channels;
    ops.copy({image, height.input, line_bytes, line_bytes}, images + n * image_pitch + corner,
             line_pitch, conv.signed_input ? 0x80 : 0);
    for (i64 y = 0; y < lines; ++y) {
      for (i64 x = 0; x < line_pixels; ++x) {
        rows[count++] =
            n * image_pitch + y * height.stride * line_pitch + x * width.stride * channels;
      }
    }
  }
  Tap taps[kMostPatchLines];
  for (int tap = 0; tap < height.kernel; ++tap) {
    taps[tap] = {.offset = i64{tap} * height.dilation * line_pitch, .skipped_steps = 0};
  }

  const Weights b = view_weights(conv.weights.passes.front().matrix);
  const Activations a{.data = images, .rows = count, .columns = b.depth, .ld = b.depth};
  const Patches patches{.image_bytes = bytes,
                        .rows = rows,
                        .taps = {taps, taps + height.kernel},
                        .run_depth = width.kernel * channels};
  return run_short_way({a, b, conv.to}, &patches);
}

}  // namespace

bool run_small_convolution(const Convolution& conv) {
  const ConvShape& shape = conv.shape;
  if (!has_line_runs(shape) || !shape.is_flat() || shape.axes[1].kernel > kMostPatchLines ||
      conv.to.stage != nullptr || shape.input_pixels() == 0 || shape.in_channels == 0) {
    return false;
  }
  const i64 lines = shape.output_size(1);
  const i64 line_pixels = shape.output_size(2);
  const i64 pixels = shape.batch * lines * line_pixels;
  const i64 image_pixels = shape.padded_size(1) * shape.padded_size(2);
  // Each test keeps the next from overflowing.
  if (pixels > kMostSmallRows || image_pixels > kMostImageBytes ||
      shape.batch * image_pixels * shape.in_channels > kMostImageBytes ||
      pixels * shape.depth() * shape.out_channels > most_products(shape)) {
    return false;
  }
  return multiply_patches(conv, lines, line_pixels);
}

KeptProduct keep_patch_product(const detail::ConvWeights& weights, const Destination& to) {
  if (!has_line_runs(weights.shape)) return {};
  const PassWeights& pass = weights.passes.front();
  return {Activations::Kind::kUint8, view_weights(pass.matrix), to, pass.layout.run_bytes()};
}

}  // namespace briskgemm
