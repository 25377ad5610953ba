// The plain structs that products with sparse weights lower to. See docs/sparse-weights.md.
#pragma once

#include <cstdint>

#include "briskgemm/span.h"

namespace briskgemm::detail {

/// The weights in a block, and the columns in a tile of blocks.
inline constexpr int kSparseBlockColumns = 4;
inline constexpr int kSparseTileDepth = 4000;

/// Int8 weights in blocks of 1 x 4, stored by tile, then by row.
struct BlockSparseWeights {
  int rows;
  int depth;
  Span<const int> starts;  ///< The first block of each row of each tile, and then the end.
  Span<const int> places;  ///< Each block's number within its row of its tile.
  Span<const std::int8_t> values;
};

}  // namespace briskgemm::detail
