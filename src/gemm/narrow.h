// Products with so few columns that a vector is better spent along the depth.
#pragma once

#include "base/kernel.h"

namespace briskgemm {

inline bool suits_narrow(KernelKey key, i64 rows, i64 columns, i64 depth) {
  // The rows repay rearranging B, and the depth repays adding across the lanes.
  return columns <= 4 && rows >= 4 && depth >= 64 && key.dot != Dot::kWidened;
}

// Takes `args` as run_tiles() does, for the whole depth. Returns false, having written nothing, if
// the host has no generated code.
bool run_narrow(KernelKey key, KernelArgs args, i64 rows, int columns, i64 depth);

}  // namespace briskgemm
