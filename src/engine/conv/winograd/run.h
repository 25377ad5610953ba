#pragma once

#include "engine/conv/conv.h"
#include "engine/conv/winograd/plan.h"

namespace briskgemm {

// Computes one strip of `columns` for some output lines, which are counted over all images. The
// weights must have passed prove_winograd().
void run_winograd(const Convolution& conv, const WinogradPlan& plan, Range lines, Range columns);

}  // namespace briskgemm
