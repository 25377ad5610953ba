// The short way for a depthwise or small-group convolution that takes less time to compute than to
// plan: each line of its output is one block of sliding tiles.
#pragma once

#include "engine/conv/conv.h"

namespace briskgemm {

// Computes all of it. Returns false, with nothing written, if it is not of that kind.
bool run_small_sliding(const Convolution& conv);

}  // namespace briskgemm
