// The cache blocks of a convolution pass.
#pragma once

#include "conv/window.h"

namespace briskgemm {

struct ConvPlan {
  Dot dot;
  // Output pixels that share a window. An axis has more than one only if those after it, the width
  // aside, are whole.
  Box box;
  // The most that a strip of channels holds.
  i64 columns;
  i64 channels;
};

// For one thread's share of the pass's pixels and panels.
ConvPlan plan_conv(const detail::Int8Conv& conv, const Pass& pass, Target target,
                   const Share& share, bool needs_row_sums);

}  // namespace briskgemm
