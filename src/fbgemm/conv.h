#pragma once

#include "fbgemm/detail/calls.h"

namespace briskgemm::detail {

// Whether the weights are laid out as `shape` needs them.
bool weights_fit(const ConvWeights& weights, const ConvShape& shape);

}  // namespace briskgemm::detail
