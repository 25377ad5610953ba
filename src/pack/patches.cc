#include "pack/patches.h"

#include <algorithm>
#include <cstring>

#include "base/partition.h"
#include "kernel/target.h"

namespace briskgemm {
namespace {

using detail::ConvAxis;
using detail::ConvShape;

// Some output pixels of one line. They are taken together, so that a tap is one strided copy.
class PixelRun {
 public:
  PixelRun(const Activations& a, const ActivationBlock& block, Range pixels)
      : conv_(*a.conv),
        width_(conv_.axes[2]),
        ops_(simd_ops<ByteOps>()),
        channels_(conv_.in_channels / conv_.groups),
        pitch_(scratch_pitch(block.depth)),
        padding_(a.zero_point),
        pixels_(pixels),
        inner_(pixels) {
    while (inner_.size() > 0 && !is_inner(inner_.begin)) ++inner_.begin;
    while (inner_.size() > 0 && !is_inner(inner_.end - 1)) --inner_.end;
  }

  i64 filter_row_bytes() const { return width_.kernel * channels_; }

  // Writes one row of the filter for each pixel. `line` is the group's first channel in the input
  // line that it reads, or null for a line of padding.
  void copy_filter_row(const u8* line, u8* to) const {
    if (line == nullptr) {
      return ops_.fill(to, pixels_.size(), filter_row_bytes(), pitch_, static_cast<u8>(padding_));
    }
    const auto place_of = [&](i64 pixel) { return to + (pixel - pixels_.begin) * pitch_; };
    for (i64 x = pixels_.begin; x < inner_.begin; ++x) copy_border(line, x, place_of(x));
    if (inner_.size() > 0) copy_inner(line, place_of(inner_.begin));
    for (i64 x = inner_.end; x < pixels_.end; ++x) copy_border(line, x, place_of(x));
  }

 private:
  // Whether the pixel's whole filter row lies inside the image.
  bool is_inner(i64 x) const {
    return !conv_.transposed && width_.contains(width_.position(x, 0)) &&
           width_.contains(width_.position(x, width_.kernel - 1));
  }

  void copy_inner(const u8* line, u8* to) const {
    const i64 adjacent_taps = conv_.groups == 1 && width_.dilation == 1 ? width_.kernel : 1;
    for (i64 tap = 0; tap < width_.kernel; tap += adjacent_taps) {
      const ByteRuns runs{.data = line + width_.position(inner_.begin, tap) * conv_.in_channels,
                          .count = inner_.size(),
                          .width = adjacent_taps * channels_,
                          .pitch = i64{width_.stride} * conv_.in_channels};
      ops_.copy(runs, to + tap * channels_, pitch_, 0);
    }
  }

  void copy_border(const u8* line, i64 x, u8* to) const {
    for (i64 tap = 0; tap < width_.kernel; ++tap) {
      const i64 source = width_.source(x, tap, conv_.transposed);
      if (source == ConvAxis::kPadding) {
        std::memset(to + tap * channels_, padding_, channels_);
      } else {
        std::memcpy(to + tap * channels_, line + source * conv_.in_channels, channels_);
      }
    }
  }

  const ConvShape& conv_;
  const ConvAxis& width_;
  const ByteOps& ops_;
  const i64 channels_;
  const i64 pitch_;
  const int padding_;
  const Range pixels_;
  Range inner_;
};

}  // namespace

void gather_patches(const Activations& a, const ActivationBlock& block) {
  const ConvShape& conv = *a.conv;
  const auto& [time, height, width] = conv.axes;
  const i64 frames = conv.output_size(0);
  const i64 lines = conv.output_size(1);
  const i64 line_pixels = conv.output_size(2);
  const i64 first_channel = block.group * (conv.in_channels / conv.groups);

  for (i64 row = 0; row < block.rows;) {
    const i64 line = (block.first_row + row) / line_pixels;
    const i64 x = (block.first_row + row) % line_pixels;
    const i64 pixels = std::min(line_pixels - x, block.rows - row);
    const i64 image = line / lines / frames;
    const PixelRun run(a, block, {x, x + pixels});
    u8* to = block.to + row * scratch_pitch(block.depth);
    for (i64 tap = 0; tap < i64{time.kernel} * height.kernel; ++tap) {
      const i64 t = time.source(line / lines % frames, tap / height.kernel, conv.transposed);
      const i64 y = height.source(line % lines, tap % height.kernel, conv.transposed);
      const u8* input = nullptr;
      if (t != ConvAxis::kPadding && y != ConvAxis::kPadding && width.input > 0) {
        const i64 first_pixel = ((image * time.input + t) * height.input + y) * width.input;
        input = static_cast<const u8*>(a.data) + first_pixel * conv.in_channels + first_channel;
      }
      run.copy_filter_row(input, to);
      to += run.filter_row_bytes();
    }
    row += pixels;
  }
}

}  // namespace briskgemm
