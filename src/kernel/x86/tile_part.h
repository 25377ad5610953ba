// Emits the loads and stores that go by a tile's columns.
#pragma once

#include "kernel/x86/tile.h"

namespace briskgemm::x86 {

// Some of a tile's sums, whose columns are adjacent in C.
struct TilePart {
  Sums sums;
  int first_vector = 0;
  int stream = 0;  // With streams, which of the tile's panels it is.
};

// Finds a part's columns in the arrays that have an entry for each. It stays within the launch's
// columns, with a mask or with a few narrow moves.
class PartColumns {
 public:
  PartColumns(Emitter& e, const TilePart& part)
      : e_(e), part_(part), registers_(e), column_(registers_.general()) {
    if (part.stream == 0) {
      e.mov(column_, at(&Workspace::column));
    } else {
      e.imul(column_, at(&Workspace::blocks), part.stream * panel_columns(e.key.access));
      e.add(column_, at(&Workspace::column));
    }
    if (part.first_vector != 0) e.add(column_, part.first_vector * e.isa.lanes);
  }

  // to = the address of the part's first column in the row at `base`.
  void point_to(const Gp& to, const Mem& base, int element_bytes) {
    e_.mov(to, base);
    e_.lea(to, ptr(to, column_, std::countr_zero<u32>(element_bytes)));
  }

  // The same for one of the epilogue's arrays.
  template <class Array>
  void point_to(const Gp& to, Array EpilogueArgs::*array) {
    Registers registers(e_);
    const Gp entry = registers.general();
    e_.mov(entry, at(&KernelArgs::epilogue_column));
    e_.add(entry, column_);
    e_.mov(to, at(&KernelArgs::epilogue));
    e_.mov(to, field_at(to, array));
    e_.lea(to, ptr(to, entry, 2));
  }

  // rows[i] = the address of the part's first output in its row i.
  void point_to_outputs(const std::vector<Gp>& rows) {
    Registers registers(e_);
    const Gp first = registers.general();
    point_to(first, at(&KernelArgs::c), output_bytes(e_.key.epilogue.output));
    point_to_rows(e_, rows, at(&KernelArgs::c_rows), first, registers.general());
  }

  // Whether the vector's columns are known only at run time.
  bool is_masked(int vector) const {
    return e_.key.tile.trimmed && part_.first_vector + vector == tile_vectors(e_) - 1;
  }

  // The columns of a vector that isn't masked.
  int count(int vector) const {
    const int before = (part_.first_vector + vector) * e_.isa.lanes;
    return std::min(e_.isa.lanes, e_.key.tile.columns - before);
  }

  // `first` is the address of the part's first column. Elements have 1 or 4 bytes.
  void load(const Vec& to, const Mem& first, int vector, int element_bytes = 4) {
    const Mem from = first.cloneAdjusted(vector * e_.isa.lanes * element_bytes);
    if (!is_masked(vector)) {
      e_.load_bytes(to, from, count(vector) * element_bytes);
    } else if (element_bytes == 1) {
      e_.k(kLastVectorMask).z().vmovdqu8(to.xmm(), from);
    } else {
      e_.k(kLastVectorMask).z().vmovups(to, from);
    }
  }

  // For elements of 4 bytes. It may change `value`.
  void store(const Mem& first, const Vec& value, int vector) {
    const Mem to = first.cloneAdjusted(vector * e_.vector_bytes());
    if (is_masked(vector)) {
      e_.k(kLastVectorMask).vmovups(to, value);
    } else {
      e_.store_bytes(to, value, count(vector) * 4);
    }
  }

  // Stores a byte for each column of `vectors` vectors from `vector` on. It may change `piece`.
  void store_piece(const Mem& first, const Vec& piece, int vector, int vectors) {
    const int last = vector + vectors - 1;
    const Mem to = first.cloneAdjusted(vector * e_.isa.lanes);
    if (is_masked(last)) {
      e_.k(kLastPieceMask).vmovdqu8(to, Emitter::part(piece, vectors * e_.isa.lanes));
    } else {
      e_.store_bytes(to, piece, (vectors - 1) * e_.isa.lanes + count(last));
    }
  }

 private:
  Emitter& e_;
  const TilePart& part_;
  Registers registers_;
  const Gp column_;
};

}  // namespace briskgemm::x86
