// The tiles that slide along an image's lines: Reading::kSlidingRows and kSlidingGroups.
#pragma once

#include "kernel/aarch64/emitter.h"

namespace briskgemm::aarch64 {

// Emits a whole tile, with its epilogue.
void emit_sliding_tile(Emitter& e, int rows);

// Where flips_a(), this must come before the tiles of each block.
void emit_sliding_excess(Emitter& e);

}  // namespace briskgemm::aarch64
