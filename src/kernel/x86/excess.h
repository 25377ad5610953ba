#pragma once

#include "kernel/x86/arch.h"

namespace briskgemm::x86 {

// Takes KernelArgs::row_excess off a tile's sums, and the entries that `columns` points to.
void emit_subtract_excess(Emitter& e, const Sums& sums, const Gp& columns);

}  // namespace briskgemm::x86
