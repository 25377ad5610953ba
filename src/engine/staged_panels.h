// Where many tiles of rows would each widen the same weights, a panel is widened once into scratch,
// and a launch of its own reads it there.
#pragma once

#include "engine/tiling.h"

namespace briskgemm {

// Runs the first launch, which covers whole panels from column 0 on. Its dot is Dot::kCrossed or
// Dot::kFloat32. Returns 1, as the count of launches that it has run.
int run_staged(const Tiling& tiling, KernelArgs& args);

// Converts weights of Dot::kFloat16 or Dot::kBfloat16.
void convert_weights(Target target, Dot dot, const u16* from, float* to, i64 count);

}  // namespace briskgemm
