// The short way for a dense convolution that takes less time to compute than to plan: its few
// patches are copied out as rows, and go to engine/small_product.h.
#pragma once

#include "engine/conv/conv.h"

namespace briskgemm {

// Computes all of it. Returns false, with nothing written, if it is not of that kind.
bool run_small_convolution(const Convolution& conv);

}  // namespace briskgemm
