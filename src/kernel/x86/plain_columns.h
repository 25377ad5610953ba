#pragma once

#include "kernel/x86/emitter.h"

namespace briskgemm::x86 {

// Emits a tile for Panels::kPlainColumns, which it transposes in registers on the way.
void emit_plain_columns_tile(Emitter& e, int rows);

}  // namespace briskgemm::x86
