// The plan of one strip of a convolution's pass.
#pragma once

#include "base/partition.h"
#include "engine/conv/conv.h"
#include "engine/conv/window_layout.h"
#include "engine/plan.h"

namespace briskgemm {

// One thread's part of a pass, and what is known of its data.
struct ConvWork {
  const Convolution& conv;
  const Pass& pass;
  Range pixels;
  Range columns;
  Dot dot;               // The fastest that is exact on these pixels.
  bool has_zero_points;  // Those of the weights.
  bool has_stage;
  bool writes_c;
};

// For kernels that slide along the image's lines in place.
struct SlidingPlan {
  // Outputs this far apart read inputs a whole number of dilations apart, so they share them. A
  // line's pixels fall into so many series, each a block of rows.
  i64 spacing;
  i64 most_pixels;  // Of one line at a time.
  // From ScratchLayout::a, where the taps are.
  i64 padding_line_offset;
};

// For kernels that read a box of output pixels through a window.
struct WindowPlan {
  // An axis has more than one pixel only if those after it, the width aside, are whole.
  Box box;
  i64 columns;  // The most output channels that one window serves.
  WindowLayout layout;
  // From ScratchLayout::a, where the taps are. The last box of a line is narrower, and has row
  // tables of its own.
  i64 last_tables_offset;
  i64 window_offset;
};

struct ConvPlan {
  Plan blocks;
  Dot dot;
  // The one that slides(blocks.access.reading) names is in use.
  SlidingPlan sliding;
  WindowPlan windows;
  // Each line of a box is one row, as repeated_columns.h describes.
  bool rows_are_lines;
};

// The dots that the pass's weights allow.
DotLadder conv_dots(const Pass& pass, Target target);

// It reads only sizes.
ConvPlan plan_conv(const ConvWork& work, Machine machine);

}  // namespace briskgemm
