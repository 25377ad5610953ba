// The tiles that read A tap by tap: with Reading::kShared, or with own lanes.
#pragma once

#include "kernel/aarch64/emitter.h"

namespace briskgemm::aarch64 {

// Emits a whole tile of int8 or float weights, with its epilogue.
void emit_run_tile(Emitter& e, int rows);

}  // namespace briskgemm::aarch64
