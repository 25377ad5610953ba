// The short way for a dense convolution that takes less time to compute than to plan: its image is
// copied with the padding around it, and its pixels go to engine/small_product.h as rows.
#pragma once

#include "engine/conv/conv.h"
#include "engine/small_product.h"

namespace briskgemm {

// Computes all of it. Returns false, with nothing written, if it is not of that kind.
bool run_small_convolution(const Convolution& conv);

// What a layer keeps for that, and for a pointwise convolution.
KeptProduct keep_patch_product(const detail::ConvWeights& weights, const Destination& to);

}  // namespace briskgemm
