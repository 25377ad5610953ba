#pragma once

#include "kernel/x86/emitter.h"

namespace briskgemm::x86 {

// Emits one tile of Dot::kCrossed.
void emit_crossed_tile(Emitter& e, int rows);

}  // namespace briskgemm::x86
