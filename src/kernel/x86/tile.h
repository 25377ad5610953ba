// How a tile's columns fall into vectors and masks.
#pragma once

#include "kernel/generator/tile.h"
#include "kernel/x86/workspace.h"

namespace briskgemm::x86 {

// Set once for a kernel that needs_masks(). They select the columns of the last vector, and of the
// last piece of up to kPackedVectors.
inline constexpr KReg kLastVectorMask = reg::k1;
inline constexpr KReg kLastPieceMask = reg::k2;

// Four vectors of int32 pack into one of bytes.
inline constexpr int kPackedVectors = 4;

// The vectors of sums in each row of the kernel's tiles.
inline int tile_vectors(const Emitter& e) {
  if (e.key.access.reading == Reading::kAlongDepth) return e.key.tile.columns;
  return vectors_for(e.isa, e.key.tile.columns);
}

inline int tile_panels(const Emitter& e) {
  if (e.key.access.reading == Reading::kAlongDepth) return e.key.tile.columns;
  return static_cast<int>(ceil_div(e.key.tile.columns, panel_columns(e.key.access)));
}

// A sliding tile loads a byte for each column, and no plain load takes three vectors' worth.
inline bool needs_masks(const Emitter& e) {
  return e.key.tile.trimmed || (e.isa.evex && slides(e.key.access.reading) && tile_vectors(e) == 3);
}

// Whether the columns of the tile's vector `vector` are known only at run time.
inline bool is_masked(const Emitter& e, int vector) {
  return e.key.tile.trimmed && vector == tile_vectors(e) - 1;
}

// The columns of a vector that isn't masked.
inline int columns_in_vector(const Emitter& e, int vector) {
  return generator::columns_in_vector(e.key.tile, e.lanes, vector);
}

}  // namespace briskgemm::x86
