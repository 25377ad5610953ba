// A view of packed float weights.
#pragma once

#include <cstdint>

namespace briskgemm::detail {

enum class FloatFormat : std::uint8_t { kFloat32, kFloat16, kBfloat16 };

/// Weights in PackedGemmMatrixB's layout.
struct FloatWeights {
  const void* data;
  FloatFormat format;
  int depth;
  int columns;
  int block_depth;    ///< brow. The last block holds `last_depth` rows.
  int last_depth;     ///< last_brow: the rows stored in the last block, padding included.
  int panel_columns;  ///< bcol: 16 or 32.
  int panels;         ///< nbcol.
};

}  // namespace briskgemm::detail
