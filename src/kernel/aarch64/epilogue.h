// Emits what happens to a tile before and after it multiplies. Each of these needs up to six vector
// registers besides the sums.
#pragma once

#include "kernel/aarch64/arch.h"

namespace briskgemm::aarch64 {

// Gives the sums their first values.
void emit_first_values(Emitter& e, const TilePart& part);

// The same for integer sums that already hold their products.
void emit_add_first_values(Emitter& e, const TilePart& part);

// Turns the sums into results and stores them. `lane_sums` are the row terms of
// Reading::kOwnLaneSummed.
void emit_epilogue(Emitter& e, const TilePart& part, const Sums* lane_sums = nullptr);

}  // namespace briskgemm::aarch64
