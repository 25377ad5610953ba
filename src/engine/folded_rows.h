// Without VNNI, bytes that are too large for Dot::kPairs may be folded into scratch, after which
// their pairs can't overflow.
#pragma once

#include "engine/tiling.h"

namespace briskgemm {

// Runs the launches of Dot::kFolded, which come first. `args` describes the rows as bytes.
int run_folded(const Tiling& tiling, KernelArgs& args);

}  // namespace briskgemm
