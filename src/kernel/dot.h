// The ways in which a kernel multiplies, and what each asks of its operands.
#pragma once

#include "base/numbers.h"

namespace briskgemm {

// A burst adds products in 16 bits for `burst_steps` steps, and then widens them. It needs a run of
// this many steps to repay setting it up.
constexpr i64 least_steps_for_burst(int burst_steps) {
  return burst_steps > 1 ? 4 * burst_steps : 0;
}

}  // namespace briskgemm
