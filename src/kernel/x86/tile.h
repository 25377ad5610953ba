// The registers that hold a tile's sums.
#pragma once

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

// A grid of vector registers.
struct Sums {
  Sums(Registers& registers, int row_count, int vector_count)
      : rows(row_count), vectors(vector_count), by_row(registers.vectors(rows * vectors)) {}

  int size() const { return rows * vectors; }
  const Vec& operator()(int row, int vector) const { return by_row[row * vectors + vector]; }

  // Calls visit(sum, row, vector) for each.
  template <class Visit>
  void each(Visit visit) const {
    for (int row = 0; row < rows; ++row) {
      for (int vector = 0; vector < vectors; ++vector) visit((*this)(row, vector), row, vector);
    }
  }

  // The first `row_count` rows of `vector_count` vectors from `first_vector` on.
  Sums part(int row_count, int first_vector, int vector_count) const {
    Sums some = *this;
    some.rows = row_count;
    some.vectors = vector_count;
    some.by_row.clear();
    for (int row = 0; row < row_count; ++row) {
      for (int i = 0; i < vector_count; ++i) some.by_row.push_back((*this)(row, first_vector + i));
    }
    return some;
  }

  int rows;
  int vectors;
  std::vector<Vec> by_row;
};

}  // namespace briskgemm::x86
