// The engine's way in for matrix products.
#pragma once

#include "briskgemm/detail/activations.h"
#include "briskgemm/detail/epilogue.h"
#include "engine/weights.h"

namespace briskgemm {

using detail::Activations;
using detail::Destination;

// The most that a caller allows in a cache block and in a tile.
struct BlockLimits {
  i64 rows = detail::kDefaultBlockRows;
  i64 depth = detail::kDefaultBlockDepth;
  i64 columns = i64{1} << 31;
  int tile_rows = kMostTileRows;
  int tile_columns = kMostTileColumns;
};
inline constexpr BlockLimits kNoLimits;

// A second product on the same A, by whose results the first one's are multiplied. Its weights have
// the same shape and format. Both have float output, a lowered epilogue, and no residual.
struct Gate {
  const Weights& b;
  const detail::Epilogue& epilogue;
  const LoweredEpilogue& lowered;
};

// C = epilogue(A x B). The kind of A suits the format of B, and all sizes agree.
struct Product {
  const Activations& a;
  const Weights& b;
  const Destination& to;
  const BlockLimits& limits = kNoLimits;
  // For float weights. A sum starts from beta * C, which is not read if beta is 0. It is multiplied
  // by alpha before the epilogue.
  float beta = 0;
  float alpha = 1;
  const Gate* gate = nullptr;
};

// Computes one thread id's share. It checks nothing but the values in an epilogue that has not been
// lowered, for which it throws std::invalid_argument before it writes anything.
void run_product(const Product& product, int thread_id, int num_threads);

}  // namespace briskgemm
