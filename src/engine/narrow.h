// Products with so few columns that a vector is better spent along the depth.
#pragma once

#include "kernel/contract.h"

namespace briskgemm {

// How many of the last columns are better run along the depth: the few that would leave most of a
// panel's lanes idle, if the rows repay rearranging B and the depth repays adding across lanes.
inline int narrow_columns(KernelKey key, i64 rows, i64 columns, i64 depth) {
  const int rest = static_cast<int>(columns & (kPanelColumns - 1));
  const bool pays = columns < kPanelColumns ? rows >= 4 && depth >= 64 : rows >= 16 && depth >= 128;
  return rest <= 4 && pays && key.dot != Dot::kWidened ? rest : 0;
}

// Takes `args` as run_tiles() does, for the whole depth.
void run_narrow(KernelKey key, KernelArgs& args, i64 rows, int columns, i64 depth);

}  // namespace briskgemm
