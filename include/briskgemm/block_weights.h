// Weights that have been quantized in blocks, for a Linear<float> whose weight_type is
// WeightType::kInt4Blocks or kInt8Blocks. The layer holds them without loss.
#pragma once

#include <cstdint>

#include "briskgemm/span.h"

namespace briskgemm {

/// Each output's row of in_features weights is cut into blocks, of which the last may be short.
/// A weight is scale * (value - zero point), with the scale and the zero point of its block.
struct BlockWeights {
  /// One for each weight, row after row. With 4 bits they are from -8 to 7.
  Span<const std::int8_t> values;
  /// One for each block, row after row, and of either sign.
  Span<const float> scales;
  /// A multiple of 32.
  int block_size = 32;
  /// One for each block, or none. Of unsigned 4-bit weights, subtract 8 from values and zero
  /// points.
  Span<const std::int8_t> zero_points{};
};

/// A tensor as a GGUF file holds it, at any address: Q4_0 for kInt4Blocks, Q8_0 for kInt8Blocks.
struct GgufWeights {
  Span<const std::uint8_t> bytes;
};

}  // namespace briskgemm
