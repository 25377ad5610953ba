// Emits what happens to a tile before and after it multiplies.
#pragma once

#include "kernel/x86/tile.h"

namespace briskgemm::x86 {

// Once per kernel: the masks of a ragged last vector.
void emit_masks(Emitter& e, KernelKey key);

// Gives the accumulators their first values.
void emit_start(const Tile& tile);

// Turns the sums into results and stores them. Uses four spare vectors.
void emit_epilogue(const Tile& tile);

}  // namespace briskgemm::x86
