#include "engine/conv/window_layout.h"

#include <algorithm>

namespace briskgemm {
namespace {

// Kernels and vector loops may go this far past the last pixel of a buffer.
constexpr i64 kSlack = 128;

bool is_worth_gathering(const Pass& pass, int index, const WindowNeeds& needs) {
  // Along a line, pixels are gathered one by one, and a tiny one takes as long as one of this size.
  constexpr i64 kLeastPixelBytes = 32;
  const PassAxis& axis = pass.axes[index];
  const i64 outputs = needs.box[index];
  const i64 pixel_bytes =
      needs.channels * (pass.layout.stepping == Stepping::kChannels ? 1 : kStepDepth);
  const bool are_tiny = index == kWidth && !pass.layout.own_lanes && pixel_bytes < kLeastPixelBytes;
  const i64 gathered_bytes = outputs * axis.kernel * (are_tiny ? kLeastPixelBytes : pixel_bytes);
  return gathered_bytes < axis.span(outputs) * pixel_bytes;
}

bool can_read_in_place(const ConvShape& shape, const Pass& pass, const WindowNeeds& needs) {
  const PassLayout& layout = pass.layout;
  if (shape.groups > 1 && layout.run_taps > 1) return false;  // Other groups lie between the taps.
  return !layout.own_lanes && layout.stepping == Stepping::kChannels && !needs.signed_input &&
         !needs.widened && !needs.margin && layout.run_bytes() >= kStepDepth &&
         std::ranges::none_of(pass.axes, &PassAxis::is_padded);
}

i64 step_pitch(const ConvShape& shape, const Pass& pass, const WindowNeeds& needs, bool spreads) {
  const Stepping stepping = pass.layout.stepping;
  if (stepping == Stepping::kChannels) return needs.channels;
  // Few channels are better interleaved a line at a time than aligned a pixel at a time.
  // Interleaving writes whole panels, so that works only where pixels are written in order.
  const bool in_order = stepping != Stepping::kRows || !is_worth_gathering(pass, kWidth, needs);
  const bool few_channels = needs.channels == shape.in_channels && needs.channels < 64;
  const bool unaligned = in_order && (spreads || few_channels);
  return kStepDepth * (unaligned ? needs.channels : round_up(needs.channels, kPanelColumns));
}

// `pitch` is the bytes in one of its slots.
WindowLayout::Axis lay_out_axis(const Pass& pass, int index, const WindowNeeds& needs, i64 pitch) {
  const i64 outputs = needs.box[index];
  const PassAxis& axis = pass.axes[index];
  if (pass.layout.stepping == Stepping::kRows && index != kWidth) {
    // Each output line has a line of steps for every four rows of the kernel.
    const i64 lines = index == kHeight ? ceil_div(pass.layout.rows(), kStepDepth) : 1;
    return {.gathered = true,
            .slots = outputs * lines,
            .output_pitch = lines * pitch,
            .tap_pitch = pitch};
  }
  if (is_worth_gathering(pass, index, needs)) {
    return {.gathered = true,
            .slots = outputs * axis.kernel,
            .output_pitch = axis.kernel * pitch,
            .tap_pitch = pitch};
  }
  return {.gathered = false,
          .slots = axis.span(outputs),
          .output_pitch = axis.stride * pitch,
          .tap_pitch = axis.dilation * pitch};
}

WindowLayout::Offsets place_buffers(const WindowLayout& window, Stepping stepping, i64 channels) {
  const WindowLayout::Axis& width = window.axes[kWidth];
  i64 end = 0;
  const auto place = [&](bool needed, i64 bytes) {
    const i64 start = end;
    if (needed) end += round_up(bytes + kSlack, 64);
    return start;
  };
  // A step of four columns reads up to three taps past the last pixel.
  const bool across = stepping == Stepping::kColumns;
  const i64 beyond = across ? (kStepDepth - 1) * width.tap_pitch / window.pixel_pitch : 0;
  place(true, (window.pixels + beyond) * window.copy_pitch);

  WindowLayout::Offsets offsets{};
  offsets.padding_line = place(stepping == Stepping::kRows, width.slots * channels);
  offsets.steps = place(across, window.pixels * window.step_pitch);
  offsets.lane_sources = place(window.spreads, window.pixel_pitch);
  offsets.lanes = place(window.spreads, window.read_bytes);
  offsets.widened = place(window.widens, window.read_bytes);
  offsets.end = end;
  return offsets;
}

// 1 in each of the first `count` bytes of a step.
u32 mask_of_first(int count) {
  return 0x01010101U >> 8 * (kStepDepth - std::min(count, kStepDepth));
}

}  // namespace

WindowLayout lay_out_window(const ConvShape& shape, const Pass& pass, const WindowNeeds& needs) {
  const PassLayout& layout = pass.layout;
  if (layout.is_empty()) return {};
  WindowLayout window;  // Clearing it would take a small call as long as filling it in.
  window.in_place = can_read_in_place(shape, pass, needs);
  window.spreads = spreads(shape, layout);
  window.widens = needs.widened;
  window.widens_each_run = needs.widened && layout.has_partial_step();

  window.step_pitch = step_pitch(shape, pass, needs, window.spreads);
  window.copy_pitch = layout.stepping == Stepping::kRows ? window.step_pitch : needs.channels;
  window.plane_pitch = round_up(needs.columns, kPanelColumns) * kStepDepth;
  window.pixel_pitch = window.step_pitch * (window.widens ? 2 : 1);
  if (window.spreads) window.pixel_pitch = layout.planes() * window.plane_pitch;

  window.pixels = 1;
  window.read_bytes = window.pixel_pitch;
  for (int index = kWidth; index >= kBatch; --index) {
    WindowLayout::Axis& axis = window.axes[index];
    axis = lay_out_axis(pass, index, needs, window.read_bytes);
    window.pixels *= axis.slots;
    window.read_bytes *= axis.slots;
    if (index == kWidth && window.widens_each_run) {
      axis.output_pitch = 2 * round_up(layout.run_bytes(), kStepDepth);
      window.read_bytes = needs.box[kWidth] * axis.output_pitch;
    }
    if (index == kWidth) window.line_bytes = window.read_bytes;
    if (window.in_place) {
      const PassAxis& image = pass.axes[index];
      axis.output_pitch = image.stride * image.input_pitch;
      axis.tap_pitch = image.dilation * image.input_pitch;
    }
  }
  window.offsets = window.in_place ? WindowLayout::Offsets{}
                                   : place_buffers(window, layout.stepping, needs.channels);
  return window;
}

i64 tap_count(const PassLayout& layout) {
  if (layout.is_empty()) return 0;
  if (layout.own_lanes) return layout.steps();
  if (layout.stepping == Stepping::kChannels) return i64{layout.rows()} * layout.runs_in_row();
  return layout.steps() / layout.channels;
}

void fill_taps(const Pass& pass, const WindowLayout& window, Tap* taps) {
  const PassLayout& layout = pass.layout;
  if (layout.is_empty()) return;
  const int height = pass.axes[kHeight].kernel;
  const int planes = layout.own_lanes ? layout.planes() : 1;
  const bool leaves_taps_out = layout.rows() * layout.columns() != pass.stored_tap_count();
  i64 next_step = 0;
  for (int row = 0; row < layout.rows(); row += layout.tap_rows()) {
    i64 line = row / kStepDepth * window.axes[kHeight].tap_pitch;
    if (layout.stepping != Stepping::kRows) {
      line = row / height * window.axes[kTime].tap_pitch +
             row % height * window.axes[kHeight].tap_pitch;
    }
    for (int column = 0; column < layout.columns(); column += layout.tap_columns()) {
      Tap tap{.offset = line + column * window.axes[kWidth].tap_pitch,
              .mask = mask_of_first(kStepDepth),
              .skipped_steps = 0};
      if (layout.stepping == Stepping::kRows) tap.mask = mask_of_first(layout.rows() - row);
      if (layout.stepping == Stepping::kColumns)
        tap.mask = mask_of_first(layout.columns() - column);
      if (leaves_taps_out) {
        const i64 step = pass.weights->layout.first_byte(pass.stored_tap(row, column)) / kStepDepth;
        tap.skipped_steps = static_cast<i32>(step - next_step);
        next_step = step + ceil_div(layout.run_bytes(), kStepDepth);
      }
      for (int plane = 0; plane < planes; ++plane) {
        if (layout.own_lanes && layout.stepping == Stepping::kChannels) {
          tap.mask = mask_of_first(layout.channels - plane * kStepDepth);
        }
        *taps++ = tap;
        tap.offset += window.plane_pitch;
      }
    }
  }
}

}  // namespace briskgemm
