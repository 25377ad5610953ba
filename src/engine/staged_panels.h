// Where many tiles of rows would each widen the same weights, a panel is widened once into scratch,
// and a launch of its own reads it there.
#pragma once

#include "kernel/contract.h"

namespace briskgemm {

// `launch` covers whole panels from column 0 on. Its dot is Dot::kCrossed, or it is that of FP16 or
// BF16 weights with a tile that suits Dot::kFloat32.
void run_staged(const Launch& launch, KernelArgs& args);

}  // namespace briskgemm
