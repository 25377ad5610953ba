// A window is the input that a box of output pixels reads, laid out so that every tap of the filter
// is a fixed offset from a pixel's start.
//
// Where the image itself won't do, a window is made in steps that stay in cache. Each step reads
// the last one's result, and a plan takes only those that it needs:
//
//     image --copy--> copy --interleave--> steps --spread--> lanes
//                       \--widen--> widened
//
//   copy        The box's pixels with the padding around them, and one strip of their channels.
//   interleave  For groups whose channels don't fill a step. Four taps of one channel become a
//               step. With Stepping::kRows, copying does this on the way.
//   spread      For small groups. Each output channel's lane gets the step that it multiplies.
//   widen       For Dot::kWidened, whose runs must start on a step. If the channels don't fill
//               their steps, each output pixel gets its own run of each line.
//
// Along each axis, the copy holds either a span of the input, or, where a span would have gaps that
// no tap reads, the taps of each output in turn. With 3 outputs and 2 taps:
//
//     stride 1, a span:     x0 x1 x2 x3          output_pitch 1, tap_pitch 1
//     stride 4, gathered:   x0 x1 x4 x5 x8 x9    output_pitch 2, tap_pitch 1
#pragma once

#include "engine/conv/pass.h"
#include "kernel/contract.h"

namespace briskgemm {

// What a window has to hold at most.
struct WindowNeeds {
  Box box;
  i64 most_width;  // Of the box.
  i64 columns;     // Output channels.
  i64 channels;    // The input channels that those read.
  bool signed_input;
  bool widened;
  bool margin;  // Kernels want to read before their runs, which only a copy allows.
};

struct WindowLayout {
  struct Axis {
    bool gathered;
    i64 slots;  // In the copy.
    // In bytes of the form that the kernels read.
    i64 output_pitch;
    i64 tap_pitch;
  };

  bool in_place;
  bool spreads;
  bool widens;
  bool widens_each_run;
  std::array<Axis, kAxes> axes;
  i64 pixels;  // The product of the slots.
  // Of the form that the kernels read.
  i64 line_bytes;
  i64 read_bytes;

  // The bytes of one pixel: in the copy, as steps, in one plane of lanes, and as kernels read it.
  i64 copy_pitch;
  i64 step_pitch;
  i64 plane_pitch;
  i64 pixel_pitch;

  // Where each buffer starts in the window's scratch. The copy comes first.
  struct Offsets {
    i64 padding_line;
    i64 steps;
    i64 lane_sources;
    i64 lanes;
    i64 widened;
    i64 end;
  } offsets;
};

// All zeros for a pass without taps.
WindowLayout lay_out_window(const ConvShape& shape, const Pass& pass, const WindowNeeds& needs);

i64 tap_count(const PassLayout& layout);

// Writes tap_count() taps, in the order of PassLayout::sources().
void fill_taps(const Pass& pass, const WindowLayout& window, Tap* taps);

}  // namespace briskgemm
