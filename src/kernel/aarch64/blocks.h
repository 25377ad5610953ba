#pragma once

#include "kernel/aarch64/emitter.h"

namespace briskgemm::aarch64 {

// Emits a whole tile of block weights, with its epilogue.
void emit_block_tile(Emitter& e, int rows);

}  // namespace briskgemm::aarch64
