// The taps of a depthwise or small-group tile whose rows are neighbours along an image line.
#pragma once

#include "kernel/x86/dot_step.h"

namespace briskgemm::x86 {

// Starts the sums, and goes along the input columns that the tile reads. Each is loaded from the
// image and arranged into steps once, then multiplied for every output pixel that meets it.
void emit_sliding_taps(const Tile& tile, DotStep& dot);

}  // namespace briskgemm::x86
