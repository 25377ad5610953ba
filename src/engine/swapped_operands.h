// A float product of very few columns would leave most of each vector idle, and its sums can't be
// spread along the depth without changing their bits. So the operands swap roles: each column
// becomes a row, and A is read as a transposed plain B. Every sum stays the same chain.
#pragma once

#include "engine/tiling.h"

namespace briskgemm {

// Computes what the first launch would. That covers part of one panel, and at least kPanelColumns
// rows of a matrix. Returns 0 if it leaves that to the launch.
int run_swapped(const Tiling& tiling, KernelArgs& args);

}  // namespace briskgemm
