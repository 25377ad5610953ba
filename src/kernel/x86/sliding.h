// The tiles of a depthwise or small-group convolution whose rows are neighbours along an image
// line.
#pragma once

#include "kernel/x86/emitter.h"

namespace briskgemm::x86 {

// Emits a whole tile, with its epilogue. It goes along the input columns that the tile reads. Each
// is loaded from the image and arranged into steps once, then multiplied for every output pixel
// that meets it.
void emit_sliding_tile(Emitter& e, int rows);

}  // namespace briskgemm::x86
