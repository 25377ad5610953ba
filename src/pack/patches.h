#pragma once

#include "pack/activations.h"

namespace briskgemm {

// Copies the patches of some output pixels, for Activations::Kind::kPatches.
void gather_patches(const Activations& a, const ActivationBlock& block);

}  // namespace briskgemm
