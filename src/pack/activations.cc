#include "pack/activations.h"

#include <algorithm>
#include <cstring>

#include "kernel/target.h"
#include "os/scratch.h"
#include "quant/quantize_rows.h"
#include "simd/transpose.h"

namespace briskgemm {
namespace {

using detail::ConvAxis;
using detail::ConvShape;
using Kind = Activations::Kind;

template <class T>
const T* origin(const Activations& a, const ActivationBlock& block) {
  const i64 column = block.group * block.depth;
  return static_cast<const T*>(a.data) +
         (a.transposed ? column * a.ld + block.first_row : block.first_row * a.ld + column);
}

void copy_bytes(const Activations& a, const ActivationBlock& block) {
  const i64 pitch = scratch_pitch(block.depth);
  ByteRuns from{origin<u8>(a, block), block.rows, block.depth, a.ld};
  if (a.transposed) {
    simd_ops<TransposeOps>().bytes(block.depth, block.rows, from.data, a.ld, block.to, pitch);
    if (a.kind == Kind::kUint8) return;
    from.data = block.to, from.pitch = pitch;
  }
  simd_ops<ByteOps>().copy(from, block.to, pitch, a.kind == Kind::kInt8 ? 0x80 : 0);
}

void quantize(const Activations& a, const ActivationBlock& block) {
  const i64 pitch = scratch_pitch(block.depth);
  const auto quantize_rows = [&](const float* from, i64 from_pitch, i64 first, i64 rows) {
    const QuantizeRowsOps::Block part{from,  from_pitch, block.to + first * pitch,
                                      pitch, rows,       block.depth};
    const auto& ops = simd_ops<QuantizeRowsOps>();
    a.kind == Kind::kFloat ? ops.with_scale(part, 1.0F / a.scale, a.zero_point)
                           : ops.each_row(part, block.scales + first, block.zero_points + first);
  };
  const float* from = origin<float>(a, block);
  const i64 from_pitch = a.ld * i64{sizeof(float)};
  if (!a.transposed) return quantize_rows(from, from_pitch, 0, block.rows);

  constexpr i64 kRowsAtOnce = 16;  // One cache line of each source row.
  const i64 float_pitch = scratch_pitch(block.depth * i64{sizeof(float)});
  const Scratch floats(std::min(kRowsAtOnce, block.rows) * float_pitch);
  for (i64 first = 0; first < block.rows; first += kRowsAtOnce) {
    const i64 rows = std::min(kRowsAtOnce, block.rows - first);
    simd_ops<TransposeOps>().dwords(block.depth, rows, from + first, from_pitch, floats.get(),
                                    float_pitch);
    quantize_rows(floats.get<float>(), float_pitch, first, rows);
  }
}

// The input position that `tap` of `output` reads, or -1 for padding.
i64 source_of(const ConvAxis& axis, bool transposed, i64 output, i64 tap) {
  const i64 reach = tap * axis.dilation - axis.pad_before;
  if (transposed && (output - reach) % axis.stride != 0) return -1;
  const i64 source = transposed ? (output - reach) / axis.stride : output * axis.stride + reach;
  return source >= 0 && source < axis.input ? source : -1;
}

void gather_patches(const Activations& a, const ActivationBlock& block) {
  const ConvShape& conv = *a.conv;
  const ConvAxis &time = conv.axes[0], &height = conv.axes[1], &width = conv.axes[2];
  const i64 channels = conv.in_channels / conv.groups, line_bytes = width.kernel * channels;
  const i64 sizes[] = {conv.output_size(0), conv.output_size(1), conv.output_size(2)};
  const ByteOps& ops = simd_ops<ByteOps>();

  // Takes the pixels of one output line together, so that each tap is one strided copy.
  const i64 pitch = scratch_pitch(block.depth);
  for (i64 row = 0, pixels = 0; row < block.rows; row += pixels) {
    const i64 line = (block.first_row + row) / sizes[2], x = (block.first_row + row) % sizes[2];
    const i64 image = line / sizes[1] / sizes[0];
    pixels = std::min(sizes[2] - x, block.rows - row);
    u8* to = block.to + row * pitch;
    // The pixels in [inner, inner_end) have their whole filter row inside the image.
    const auto inside = [&](i64 pixel) {
      return !conv.transposed && source_of(width, false, x + pixel, 0) >= 0 &&
             source_of(width, false, x + pixel, width.kernel - 1) >= 0;
    };
    i64 inner = 0, inner_end = pixels;
    while (inner < pixels && !inside(inner)) ++inner;
    while (inner_end > inner && !inside(inner_end - 1)) --inner_end;
    const i64 run_taps = conv.groups == 1 && width.dilation == 1 ? width.kernel : 1;

    for (i64 tap = 0; tap < i64{time.kernel} * height.kernel; ++tap, to += line_bytes) {
      const i64 t =
          source_of(time, conv.transposed, line / sizes[1] % sizes[0], tap / height.kernel);
      const i64 y = source_of(height, conv.transposed, line % sizes[1], tap % height.kernel);
      const i64 line_start = ((image * time.input + t) * height.input + y) * width.input;
      const auto source = [&](i64 pixel, i64 s) -> const u8* {
        const i64 at = t < 0 || y < 0 ? -1 : source_of(width, conv.transposed, x + pixel, s);
        if (at < 0) return nullptr;
        return static_cast<const u8*>(a.data) + (line_start + at) * conv.in_channels +
               block.group * channels;
      };
      for (i64 pixel = 0; pixel < pixels;) {
        const bool together = pixel == inner && inner < inner_end && t >= 0 && y >= 0;
        const i64 count = together ? inner_end - inner : 1, taps = together ? run_taps : 1;
        for (i64 s = 0; s < width.kernel; s += taps) {
          u8* out = to + pixel * pitch + s * channels;
          if (const u8* from = source(pixel, s)) {
            ops.copy({from, count, taps * channels, i64{width.stride} * conv.in_channels}, out,
                     pitch, 0);
          } else {
            std::memset(out, a.zero_point, channels);
          }
        }
        pixel += count;
      }
    }
  }
}

}  // namespace

void copy_activations(const Activations& a, const ActivationBlock& block) {
  if (block.depth == 0) {
    std::fill_n(block.scales, block.rows, 0);
    std::fill_n(block.zero_points, block.rows, 0);
  } else if (a.kind == Kind::kPatches) {
    gather_patches(a, block);
  } else if (a.kind == Kind::kUint8 || a.kind == Kind::kInt8) {
    copy_bytes(a, block);
  } else {
    quantize(a, block);
  }
}

}  // namespace briskgemm
