// The two sources of a convolution's rows. Each feeds all of `work` to `kernel`, a block at a time.
// `scratch` has the plan's layout.
#pragma once

#include "engine/conv/plan.h"
#include "engine/execute_kernel.h"

namespace briskgemm {

// A block is some pixels of one output line, which read the image where it lies.
void feed_sliding_rows(const ConvWork& work, const ConvPlan& plan, u8* scratch,
                       ExecuteKernel& kernel);

// A block is a box of pixels, which read a window.
void feed_window_rows(const ConvWork& work, const ConvPlan& plan, u8* scratch,
                      ExecuteKernel& kernel);

// The bytes from one pixel of the output to the next.
inline i64 output_pixel_bytes(const Convolution& conv) {
  return conv.to.ldc * output_bytes(conv.to.epilogue->output);
}

}  // namespace briskgemm
