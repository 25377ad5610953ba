// Reads GGUF's Q4_0 and Q8_0 tensors. A block is an FP16 scale, then the values of 32 weights:
//
//     Q8_0:  32 signed bytes
//     Q4_0:  16 bytes, each with 8 + values[i] in its low half and 8 + values[i + 16] in its high
#pragma once

#include "base/numbers.h"
#include "briskgemm/block_weights.h"

namespace briskgemm::detail {

inline constexpr i64 kGgufBlockWeights = 32;

constexpr i64 gguf_block_bytes(int bits) { return 2 + kGgufBlockWeights * bits / 8; }

// Gives the scales and values of `blocks` blocks from `first_block` on. Throws if a scale is not
// finite.
void read_gguf_blocks(const char* where, GgufWeights weights, int bits, i64 first_block, i64 blocks,
                      float* scales, i8* values);

}  // namespace briskgemm::detail
