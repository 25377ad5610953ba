// Whether Winograd's algorithm gives the exact sums of some weights, for every input.
#pragma once

#include <vector>

#include "engine/conv/layout.h"
#include "pack/int8_weights.h"

namespace briskgemm {

// PassWeights::least_sums, or nothing if the filter is of another kind or the proof fails.
std::vector<i32> prove_winograd(const ConvShape& shape, const Int8Weights& matrix);

}  // namespace briskgemm
