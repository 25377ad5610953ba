// The cache blocks of a convolution pass.
#pragma once

#include "engine/conv/window.h"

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

// The cheapest dot that is exact on all that `pixels` read.
Dot choose_conv_dot(const detail::Int8Conv& conv, const Pass& pass, Target target, Range pixels);

// For one thread's share of the pass's pixels and panels.
ConvPlan plan_conv(const detail::Int8Conv& conv, const Pass& pass, KernelKey key,
                   const Share& share);

}  // namespace briskgemm
