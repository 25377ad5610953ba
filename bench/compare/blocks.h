// The data of q4 and q8 cases, and the check of their results.
#pragma once

#include <string>
#include <vector>

#include "worker.h"

namespace compare {

inline constexpr int kBlockSize = 32;

// Draws the scales and the activations, and narrows the weights of a q4 case.
void fill_blocks(Case& c);

std::vector<float> float_scales(const Case& c);

// The weights plus 8 or 128, in order. Those of a q4 case share bytes, the first in the low half.
std::string unsigned_codes(const Case& c);

// Measures the errors of 400 outputs, in units of the deviation that comes from rounding the
// activations to 8 bits with a scale for each block. The answer has their root mean square.
std::string block_verdict(const Case& c);

}  // namespace compare
