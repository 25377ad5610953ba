#include "engine/conv/window.h"

#include <algorithm>
#include <cstring>

#include "kernel/target.h"
#include "os/timer.h"
#include "pack/spread.h"

namespace briskgemm {

Window::Window(const Convolution& conv, const Pass& pass, const WindowLayout& layout, Target target,
               u8* scratch)
    : conv_(conv),
      pass_(pass),
      layout_(layout),
      target_(target),
      ops_(simd_ops<ByteOps>(target)),
      padding_(conv.padding_in_image()),
      copy_(scratch) {
  const WindowLayout::Offsets& offsets = layout.offsets;
  std::memset(scratch + offsets.padding_line, padding_, offsets.steps - offsets.padding_line);
}

i64 Window::slots_for(int axis, i64 outputs) const {
  const PassAxis& along = pass_.axes[axis];
  return layout_.axes[axis].gathered ? outputs * along.kernel : along.span(outputs);
}

// The offset in the image of a slot of the box that starts at output `first`.
i64 Window::slot_offset(int axis, i64 first, i64 slot) const {
  const PassAxis& along = pass_.axes[axis];
  if (!layout_.axes[axis].gathered) return along.offset_of(along.position(first, 0) + slot);
  return along.offset_of(along.position(first + slot / along.kernel, slot % along.kernel));
}

// Calls write(offset in an input line, runs, to, its pitch) for the pixels inside the image, and
// pads the others. Pixels that are adjacent on both sides come as one run.
template <class Write>
void Window::write_line(u8* to, const Line& line, Write write) const {
  const PassAxis& width = pass_.axes[kWidth];
  // A span is one series of pixels. A gathered line is a series for each tap, and they alternate.
  const bool gathered = layout_.axes[kWidth].gathered;
  const i64 series = gathered ? width.kernel : 1;
  const i64 count = gathered ? line.outputs : width.span(line.outputs);
  const i64 stride = gathered ? width.stride : 1;

  const i64 from_pitch = stride * width.input_pitch;
  const i64 to_pitch = series * layout_.copy_pitch;
  const i64 growth = pass_.layout.stepping == Stepping::kRows ? kStepDepth : 1;
  const bool adjacent = from_pitch == line.channels && to_pitch == line.channels * growth;
  for (i64 tap = 0; tap < series; ++tap, to += layout_.copy_pitch) {
    const i64 x = width.position(line.first_output, tap);
    const auto pixels_before = [&](i64 position) {
      const i64 distance = std::max<i64>(position - x, 0);
      return std::min(stride == 1 ? distance : ceil_div(distance, stride), count);
    };
    const Range inside{pixels_before(0), pixels_before(width.input)};
    if (inside.size() > 0) {
      const ByteRuns runs = adjacent ? ByteRuns{nullptr, 1, inside.size() * line.channels, 0}
                                     : ByteRuns{nullptr, inside.size(), line.channels, from_pitch};
      write((x + inside.begin * stride) * width.input_pitch, runs, to + inside.begin * to_pitch,
            to_pitch);
    }
    if (inside.begin > 0) ops_.fill(to, inside.begin, layout_.copy_pitch, to_pitch, padding_);
    if (inside.end < count) {
      ops_.fill(to + inside.end * to_pitch, count - inside.end, layout_.copy_pitch, to_pitch,
                padding_);
    }
  }
}

i64 Window::copy_lines(const u8* image, const Box& first, const Box& size, const Line& line) const {
  const i64 line_bytes = layout_.axes[kWidth].slots * layout_.copy_pitch;
  const i64 frames = slots_for(kTime, size[kTime]);
  const i64 lines = slots_for(kHeight, size[kHeight]);
  i64 first_line = 0;
  for (i64 n = 0; n < size[kBatch]; ++n) {
    for (i64 t = 0; t < frames; ++t) {
      const i64 frame =
          add_offsets(slot_offset(kBatch, first[kBatch], n), slot_offset(kTime, first[kTime], t));
      first_line = (n * layout_.axes[kTime].slots + t) * layout_.axes[kHeight].slots;
      for (i64 y = 0; y < lines; ++y) {
        u8* const to = copy_ + (first_line + y) * line_bytes;
        const i64 source = add_offsets(frame, slot_offset(kHeight, first[kHeight], y));
        if (source == kOutside) {
          std::memset(to, padding_, line_bytes);
          continue;
        }
        write_line(to, line, [&](i64 offset, ByteRuns runs, u8* out, i64 pitch) {
          runs.data = image + source + offset;
          ops_.copy(runs, out, pitch, 0);
        });
      }
    }
  }
  return first_line + lines;
}

i64 Window::interleave_lines(const u8* image, const Box& first, const Box& size,
                             const Line& line) const {
  const i64 line_bytes = layout_.axes[kWidth].slots * layout_.copy_pitch;
  i64 written = 0;
  // A null input is a line of padding.
  const auto interleave = [&](const u8* const(&inputs)[kStepDepth]) {
    u8* const to = copy_ + written * line_bytes;
    write_line(to, line, [&](i64 offset, const ByteRuns& runs, u8* out, i64 pitch) {
      FourRuns four{.data = {}, .pitch = {}, .count = runs.count, .width = runs.width};
      for (int i = 0; i < kStepDepth; ++i) {
        const bool padded = inputs[i] == nullptr;
        four.data[i] = padded ? copy_ + layout_.offsets.padding_line : inputs[i] + offset;
        four.pitch[i] = padded ? 0 : runs.pitch;
      }
      ops_.interleave(four, out, pitch);
    });
    ++written;
  };
  const auto interleave_kernel_rows = [&](i64 n, i64 t, i64 y) {
    const u8* inputs[kStepDepth] = {};
    int row = 0;
    pass_.each_line(t, y, [&](i64 offset) {
      const i64 in_batch = add_offsets(n * pass_.axes[kBatch].input_pitch, offset);
      inputs[row % kStepDepth] = in_batch != kOutside ? image + in_batch : nullptr;
      ++row;
      if (row % kStepDepth == 0 || row == pass_.layout.rows()) interleave(inputs);
    });
  };
  for (i64 n = first[kBatch]; n < first[kBatch] + size[kBatch]; ++n) {
    for (i64 t = first[kTime]; t < first[kTime] + size[kTime]; ++t) {
      for (i64 y = first[kHeight]; y < first[kHeight] + size[kHeight]; ++y) {
        interleave_kernel_rows(n, t, y);
      }
    }
  }
  return written;
}

// Makes each pixel's steps from that pixel and the three taps after it.
const u8* Window::interleave_columns(i64 pixels) const {
  const i64 pitch = layout_.copy_pitch;
  const i64 tap_pixels = layout_.axes[kWidth].tap_pitch / layout_.pixel_pitch;
  FourRuns four{.data = {}, .pitch = {}, .count = pixels, .width = pitch};
  if (layout_.step_pitch == kStepDepth * pitch) {
    four.count = 1;
    four.width = pixels * pitch;
  }
  for (int i = 0; i < kStepDepth; ++i) {
    four.data[i] = copy_ + i * tap_pixels * pitch;
    four.pitch[i] = pitch;
  }
  u8* const steps = copy_ + layout_.offsets.steps;
  ops_.interleave(four, steps, layout_.step_pitch);
  return steps;
}

const u8* Window::widen(i64 lines, i64 outputs) const {
  const WindowLayout::Axis& width = layout_.axes[kWidth];
  const i64 line_bytes = width.slots * layout_.copy_pitch;
  u8* const widened = copy_ + layout_.offsets.widened;
  if (!layout_.widens_each_run) {
    ops_.widen({copy_, 1, lines * line_bytes, 0}, widened, 0);
    return widened;
  }
  const PassAxis& along = pass_.axes[kWidth];
  const i64 run_pitch = (width.gathered ? along.kernel : along.stride) * layout_.copy_pitch;
  for (i64 line = 0; line < lines; ++line) {
    ops_.widen({copy_ + line * line_bytes, outputs, pass_.layout.run_bytes(), run_pitch},
               widened + line * layout_.line_bytes, width.output_pitch);
  }
  return widened;
}

void Window::find_lane_sources(Range columns, i32* sources) const {
  const int planes = pass_.layout.planes();
  const i64 outputs = conv_.shape.out_channels / conv_.shape.groups;
  const i64 lanes = layout_.plane_pitch / kStepDepth;
  i64 group_start = 0;
  i64 column = columns.begin;  // Within that group.
  for (i64 lane = 0; lane < lanes; ++lane) {
    for (int plane = 0; plane < planes; ++plane) {
      sources[plane * lanes + lane] = static_cast<i32>(group_start + plane * kStepDepth);
    }
    // Lanes past the strip repeat its last.
    if (lane + 1 < columns.size()) ++column;
    if (column == outputs) {
      column = 0;
      group_start += pass_.layout.group_bytes();
    }
  }
}

const u8* Window::spread(const u8* steps, i64 pixels, const ChannelStrip& strip) {
  auto* const sources = reinterpret_cast<i32*>(copy_ + layout_.offsets.lane_sources);
  const i64 first = strip.columns.begin % (conv_.shape.out_channels / conv_.shape.groups);
  if (first != spread_columns_.begin || strip.columns.size() != spread_columns_.size()) {
    spread_columns_ = {first, first + strip.columns.size()};
    find_lane_sources(spread_columns_, sources);
  }
  u8* const to = copy_ + layout_.offsets.lanes;
  simd_ops<SpreadOps>(target_).spread({steps, pixels, layout_.step_pitch}, sources,
                                      layout_.pixel_pitch / kStepDepth, to);
  return to;
}

const u8* Window::load(const Box& first, const Box& size, const ChannelStrip& strip) {
  if (layout_.pixels == 0) return copy_;  // No tap will read it.
  const u8* image = static_cast<const u8*>(conv_.input);
  if (image != nullptr) image += strip.channels.begin;
  if (layout_.in_place) {
    for (int axis = 0; axis < kAxes; ++axis) {
      image += pass_.axes[axis].position(first[axis], 0) * pass_.axes[axis].input_pitch;
    }
    return image;
  }

  const Timer timer(&TimeBreakdown::packing);
  const Stepping stepping = pass_.layout.stepping;
  const Line line{first[kWidth], size[kWidth], strip.channels.size()};
  const i64 lines = stepping == Stepping::kRows ? interleave_lines(image, first, size, line)
                                                : copy_lines(image, first, size, line);
  const i64 pixels = lines * layout_.axes[kWidth].slots;
  const ByteRuns copy{copy_, 1, pixels * layout_.copy_pitch, 0};
  if (conv_.signed_input) ops_.copy(copy, copy_, 0, 0x80);
  if (layout_.widens) return widen(lines, line.outputs);
  const u8* const steps = stepping == Stepping::kColumns ? interleave_columns(pixels) : copy_;
  return layout_.spreads ? spread(steps, pixels, strip) : steps;
}

}  // namespace briskgemm
