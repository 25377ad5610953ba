// The tiles of block weights; kernel/block_layout.h has their layout.
#pragma once

#include "kernel/x86/emitter.h"

namespace briskgemm::x86 {

// Emits a whole tile, with its epilogue.
void emit_block_tile(Emitter& e, int rows);

}  // namespace briskgemm::x86
