// The tiles that read A tap by tap: with Reading::kShared, kAlongDepth, or own lanes.
#pragma once

#include "kernel/x86/emitter.h"

namespace briskgemm::x86 {

// Emits a whole tile of int8 or float weights, with its epilogue.
void emit_run_tile(Emitter& e, int rows);

// Once for each launch: splits the length of a run into whole steps and a tail.
void emit_run_lengths(Emitter& e);

}  // namespace briskgemm::x86
