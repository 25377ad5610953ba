#include "engine/conv/window.h"

#include <algorithm>
#include <cstring>

#include "base/timer.h"
#include "kernel/target.h"

namespace briskgemm {
namespace {

// Kernels and vector loops may go this far past the last pixel.
constexpr i64 kSlack = 128;

i64 span(const PassAxis& axis, i64 outputs) {
  return (outputs - 1) * axis.stride + (axis.taps - 1) * axis.dilation + 1;
}

}  // namespace

Window::Window(const detail::Int8Conv& conv, const Pass& pass, Target target, Dot dot,
               const Box& box, i64 most_columns, i64 most_channels)
    : conv_(conv),
      pass_(pass),
      layout_(pass.layout),
      ops_(simd_ops<ByteOps>(target)),
      element_(dot == Dot::kWidened ? 2 : 1),
      padding_(conv.padding ^ (conv.signed_input ? 0x80 : 0)),
      in_place_(!layout_.own_lanes && !conv.signed_input && element_ == 1 &&
                layout_.run_taps * layout_.channels >= kStepDepth &&
                std::none_of(pass.axes.begin(), pass.axes.end(),
                             [](const PassAxis& axis) { return axis.is_padded(); })),
      spreads_(layout_.own_lanes &&
               (layout_.planes() > 1 || conv.shape.out_channels != conv.shape.groups)) {
  if (layout_.steps() == 0) return;
  const bool whole_pixels = most_channels == conv.shape.in_channels;
  step_pitch_ = most_channels;
  if (layout_.stepping != Stepping::kChannels) {
    // Few channels are better interleaved a line at a time than aligned a pixel at a time.
    // Interleaving writes whole panels, so that works only where pixels are written in order.
    const PassAxis& width = pass.axes[kWidth];
    const bool in_order =
        layout_.stepping != Stepping::kRows || box[kWidth] * width.taps >= span(width, box[kWidth]);
    const bool flat = in_order && (spreads_ || (whole_pixels && most_channels < 64));
    step_pitch_ = kStepDepth * (flat ? most_channels : round_up(most_channels, kPanelColumns));
  }
  copy_pitch_ = layout_.stepping == Stepping::kRows ? step_pitch_ : most_channels;
  plane_pitch_ = round_up(most_columns, kPanelColumns) * kStepDepth;
  pixel_pitch_ = spreads_ ? layout_.planes() * plane_pitch_ : step_pitch_ * element_;

  pixels_ = 1;
  for (int d = kWidth; d >= 0; --d) {
    const PassAxis& axis = pass.axes[d];
    Slots& slots = axes_[d];
    const i64 pitch = pixels_ * pixel_pitch_;
    if (layout_.stepping == Stepping::kRows && d < kWidth) {
      // Each output line has a line of steps for every four rows of the kernel.
      const i64 lines = d == kWidth - 1 ? ceil_div(layout_.rows(), kStepDepth) : 1;
      slots = {true, box[d] * lines, lines * pitch, pitch};
    } else if (box[d] * axis.taps < span(axis, box[d])) {
      slots = {true, box[d] * axis.taps, axis.taps * pitch, pitch};
    } else {
      slots = {false, span(axis, box[d]), axis.stride * pitch, axis.dilation * pitch};
    }
    pixels_ *= slots.count;
    if (in_place_) {
      slots.output_pitch = axis.stride * axis.input_pitch;
      slots.tap_pitch = axis.dilation * axis.input_pitch;
    }
  }
  if (in_place_) return;

  const auto part = [](i64 bytes) { return Part{round_up(bytes + kSlack, 64)}; };
  const bool across = layout_.stepping == Stepping::kColumns;
  const i64 beyond = across ? (kStepDepth - 1) * axes_[kWidth].tap_pitch / pixel_pitch_ : 0;
  copy_ = part((pixels_ + beyond) * copy_pitch_);
  if (layout_.stepping == Stepping::kRows)
    padding_line_ = part(axes_[kWidth].count * most_channels);
  if (across) steps_ = part(pixels_ * step_pitch_);
  if (spreads_) lane_sources_ = part(pixel_pitch_), lanes_ = part(read_bytes());
  if (element_ == 2) widened_ = part(read_bytes());
}

i64 Window::scratch_bytes() const {
  return copy_.bytes + padding_line_.bytes + steps_.bytes + lane_sources_.bytes + lanes_.bytes +
         widened_.bytes;
}

void Window::use_scratch(u8* scratch) {
  for (Part* part : {&copy_, &padding_line_, &steps_, &lane_sources_, &lanes_, &widened_}) {
    part->data = scratch;
    scratch += part->bytes;
  }
  std::memset(padding_line_.data, padding_, padding_line_.bytes);
}

i64 Window::tap_count() const {
  if (layout_.steps() == 0) return 0;
  return layout_.own_lanes ? layout_.steps()
                           : i64{layout_.rows()} * layout_.columns() / layout_.run_taps;
}

// Goes in the order of PassLayout::sources().
void Window::fill_taps(Tap* taps) const {
  if (layout_.steps() == 0) return;
  const bool down = layout_.stepping == Stepping::kRows;
  const bool across = layout_.stepping == Stepping::kColumns;
  const int height = layout_.taps[1].count, planes = layout_.own_lanes ? layout_.planes() : 1;
  i64 next_tap = 0;
  for (int row = 0; row < layout_.rows(); row += down ? kStepDepth : 1) {
    const i64 line = down ? row / kStepDepth * axes_[2].tap_pitch
                          : row / height * axes_[1].tap_pitch + row % height * axes_[2].tap_pitch;
    for (int column = 0; column < layout_.columns();
         column += across ? kStepDepth : layout_.run_taps) {
      const int left = down     ? layout_.rows() - row
                       : across ? layout_.columns() - column
                                : kStepDepth;
      const u32 mask = 0x01010101U >> 8 * (kStepDepth - std::min(left, kStepDepth));
      // Only passes whose taps are whole steps leave any out.
      const i64 tap = layout_.own_lanes ? next_tap : pass_.stored_tap(row, column);
      const auto skipped = static_cast<i32>((tap - next_tap) * layout_.channels / kStepDepth);
      next_tap = tap + layout_.run_taps;
      for (int plane = 0; plane < planes; ++plane) {
        *taps++ = {line + column * axes_[kWidth].tap_pitch + plane * plane_pitch_, mask, skipped};
      }
    }
  }
}

i64 Window::slots_for(int axis, i64 outputs) const {
  return axes_[axis].gathered ? outputs * pass_.axes[axis].taps : span(pass_.axes[axis], outputs);
}

i64 Window::slot_offset(int axis, i64 first, i64 slot) const {
  const PassAxis& along = pass_.axes[axis];
  return along.offset_of(axes_[axis].gathered
                             ? along.source(first + slot / along.taps, slot % along.taps)
                             : along.source(first, 0) + slot);
}

// Calls write(offset in an input line, pixels, their pitch, to, its pitch) for the pixels inside
// the image, and pads the others. Pixels that are adjacent on both sides come as one.
template <class Write>
void Window::write_line(u8* to, const Line& line, Write write) const {
  const PassAxis& width = pass_.axes[kWidth];
  const bool gathered = axes_[kWidth].gathered;
  const i64 count = gathered ? line.outputs : span(width, line.outputs);
  const i64 stride = gathered ? width.stride : 1, taps = gathered ? width.taps : 1;
  const i64 from_pitch = stride * width.input_pitch, to_pitch = taps * copy_pitch_;
  const i64 growth = layout_.stepping == Stepping::kRows ? kStepDepth : 1;
  const bool adjacent = from_pitch == line.channels && to_pitch == line.channels * growth;
  for (i64 tap = 0; tap < taps; ++tap, to += copy_pitch_) {
    const i64 x = width.source(line.first, tap);
    const auto reaching = [&](i64 position) {
      const i64 distance = std::max<i64>(position - x, 0);
      return std::min(stride == 1 ? distance : ceil_div(distance, stride), count);
    };
    const i64 begin = reaching(0), end = reaching(width.inputs);
    if (begin < end) {
      const ByteRuns runs = adjacent ? ByteRuns{nullptr, 1, (end - begin) * line.channels, 0}
                                     : ByteRuns{nullptr, end - begin, line.channels, from_pitch};
      write((x + begin * stride) * width.input_pitch, runs, to + begin * to_pitch, to_pitch);
    }
    if (begin > 0) ops_.fill(to, begin, copy_pitch_, to_pitch, padding_);
    if (end < count) ops_.fill(to + end * to_pitch, count - end, copy_pitch_, to_pitch, padding_);
  }
}

void Window::copy_lines(const u8* image, const Box& first, const Box& size,
                        const Line& line) const {
  const i64 line_bytes = axes_[kWidth].count * copy_pitch_;
  const i64 times = slots_for(1, size[1]), heights = slots_for(2, size[2]);
  for (i64 n = 0; n < size[0]; ++n) {
    for (i64 t = 0; t < times; ++t) {
      const i64 plane = add_offsets(slot_offset(0, first[0], n), slot_offset(1, first[1], t));
      u8* to = copy_.data + (n * axes_[1].count + t) * axes_[2].count * line_bytes;
      for (i64 y = 0; y < heights; ++y, to += line_bytes) {
        const i64 source = add_offsets(plane, slot_offset(2, first[2], y));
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
}

void Window::interleave_lines(const u8* image, const Box& first, const Box& size,
                              const Line& line) const {
  u8* to = copy_.data;
  const auto interleave = [&](const u8* const(&lines)[kStepDepth]) {
    write_line(to, line, [&](i64 offset, const ByteRuns& runs, u8* out, i64 pitch) {
      FourRuns four{{}, {}, runs.count, runs.width};
      for (int i = 0; i < kStepDepth; ++i) {
        four.data[i] = lines[i] != nullptr ? lines[i] + offset : padding_line_.data;
        four.pitch[i] = lines[i] != nullptr ? runs.pitch : 0;
      }
      ops_.interleave(four, out, pitch);
    });
    to += axes_[kWidth].count * copy_pitch_;
  };
  const auto interleave_rows = [&](i64 n, i64 t, i64 y) {
    const u8* lines[kStepDepth] = {};
    int row = 0;
    pass_.each_line(t, y, [&](i64 offset) {
      lines[row % kStepDepth] =
          offset != kOutside ? image + n * pass_.axes[0].input_pitch + offset : nullptr;
      if (++row % kStepDepth == 0 || row == layout_.rows()) interleave(lines);
    });
  };
  for (i64 n = first[0]; n < first[0] + size[0]; ++n) {
    for (i64 t = first[1]; t < first[1] + size[1]; ++t) {
      for (i64 y = first[2]; y < first[2] + size[2]; ++y) interleave_rows(n, t, y);
    }
  }
}

void Window::spread(const u8* steps, i64 pixels, const ChannelStrip& strip) const {
  const int planes = layout_.planes(), outputs = conv_.shape.out_channels / conv_.shape.groups;
  const i64 lanes = plane_pitch_ / kStepDepth;
  auto* sources = reinterpret_cast<i32*>(lane_sources_.data);
  for (i64 lane = 0, group = 0, column = strip.columns.begin % outputs; lane < lanes; ++lane) {
    for (int plane = 0; plane < planes; ++plane) {
      sources[plane * lanes + lane] = static_cast<i32>(group * planes + plane);
    }
    if (lane + 1 < strip.columns.size() && ++column == outputs) column = 0, ++group;
  }
  ops_.spread(steps, pixels, step_pitch_, sources, planes * lanes, lanes_.data);
}

const u8* Window::load(const Box& first, const Box& size, const ChannelStrip& strip) const {
  if (layout_.steps() == 0) return nullptr;
  const u8* image = static_cast<const u8*>(conv_.input);
  if (image != nullptr) image += strip.channels.begin;
  if (in_place_) {
    for (int d = 0; d < kAxes; ++d)
      image += pass_.axes[d].source(first[d], 0) * pass_.axes[d].input_pitch;
    return image;
  }

  const Timer timer(&TimeBreakdown::packing);
  const Line line{first[kWidth], size[kWidth], strip.channels.size()};
  i64 lines = size[0] * size[1] * size[2] * ceil_div(layout_.rows(), kStepDepth);
  if (layout_.stepping == Stepping::kRows) {
    interleave_lines(image, first, size, line);
  } else {
    copy_lines(image, first, size, line);
    lines = ((size[0] - 1) * axes_[1].count + slots_for(1, size[1]) - 1) * axes_[2].count +
            slots_for(2, size[2]);
  }
  const i64 pixels = lines * axes_[kWidth].count;
  const ByteRuns copy{copy_.data, 1, pixels * copy_pitch_, 0};
  if (conv_.signed_input) ops_.copy(copy, copy_.data, 0, 0x80);
  if (element_ == 2) {
    ops_.widen(copy, widened_.data, 0);
    return widened_.data;
  }

  const u8* steps = copy_.data;
  if (layout_.stepping == Stepping::kColumns) {
    const bool adjacent = step_pitch_ == kStepDepth * copy_pitch_;
    FourRuns four{{}, {}, adjacent ? 1 : pixels, adjacent ? copy.width : copy_pitch_};
    for (int i = 0; i < kStepDepth; ++i) {
      four.data[i] = copy_.data + i * axes_[kWidth].tap_pitch / pixel_pitch_ * copy_pitch_;
      four.pitch[i] = copy_pitch_;
    }
    ops_.interleave(four, steps_.data, step_pitch_);
    steps = steps_.data;
  }
  if (!spreads_) return steps;
  spread(steps, pixels, strip);
  return lanes_.data;
}

}  // namespace briskgemm
