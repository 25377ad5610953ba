// The registers that hold a tile's sums, and where its rows and columns lie in memory.
#pragma once

#include <algorithm>

#include "kernel/generator/assembler.h"
#include "kernel/generator/workspace.h"

namespace briskgemm::generator {

// A grid of vector registers.
template <class Arch>
struct Sums {
  using Vec = typename Arch::Vec;

  Sums(typename Arch::Registers& registers, int row_count, int vector_count)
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

// Some of a tile's sums, whose columns are adjacent in C.
template <class Arch>
struct TilePart {
  Sums<Arch> sums;
  int first_vector = 0;
  int stream = 0;  // With streams, which of the tile's panels it is.
};

// The columns in vector `vector` of a tile that isn't trimmed.
inline int columns_in_vector(TileKey tile, int lanes, int vector) {
  return std::min(lanes, tile.columns - vector * lanes);
}

// rows[i] = `base` + the entry of `table` for the current tile's row i. It overwrites `scratch`.
template <class Arch, class Gp = typename Arch::Gp>
void point_to_rows(typename Arch::Emitter& e, const std::vector<Gp>& rows,
                   const i64* KernelArgs::* table, const Gp& base, const Gp& scratch) {
  typename Arch::ScalarMath math(e);
  math.set(scratch, &Workspace::row);
  math.shift_left(scratch, 3);
  math.add(scratch, table);
  for (int row = 0; row < std::ssize(rows); ++row) {
    math.set(rows[row], math.memory(scratch, row * 8));
    math.add(rows[row], base);
  }
}

// Finds a part's columns in the arrays that have an entry for each, and touches no others.
template <class Arch>
class PartColumns {
 public:
  using Registers = typename Arch::Registers;
  using Gp = typename Arch::Gp;
  using Vec = typename Arch::Vec;
  using Mem = typename Arch::Mem;

  PartColumns(typename Arch::Emitter& e, const TilePart<Arch>& part)
      : e_(e),
        math_(e),
        first_vector_(part.first_vector),
        registers_(e),
        column_(registers_.general()) {
    if (part.stream == 0) {
      math_.set(column_, &Workspace::column);
    } else {
      math_.set_product(column_, &Workspace::blocks, part.stream * panel_columns(e.key.access));
      math_.add(column_, &Workspace::column);
    }
    if (first_vector_ != 0) math_.add(column_, first_vector_ * e.lanes);
  }

  int first_vector() const { return first_vector_; }

  // to = the address of the part's first column in the row at `base`.
  template <class Pointer>
  void point_to(const Gp& to, Pointer KernelArgs::* base, int element_bytes) {
    math_.set(to, base);
    math_.add_shifted(to, column_, std::countr_zero<u32>(element_bytes));
  }

  // The same for one of the epilogue's arrays.
  template <class Array>
  void point_to(const Gp& to, Array EpilogueArgs::* array) {
    Registers registers(e_);
    const Gp entry = registers.general();
    math_.set(entry, &KernelArgs::epilogue_column);
    math_.add(entry, column_);
    math_.set(to, &KernelArgs::epilogue);
    math_.set(to, math_.field(to, array));
    math_.add_shifted(to, entry, 2);
  }

  // rows[i] = the address of the part's first output in its row i.
  void point_to_outputs(const std::vector<Gp>& rows) {
    Registers registers(e_);
    const Gp first = registers.general();
    point_to(first, &KernelArgs::c, output_bytes(e_.key.epilogue.output));
    point_to_rows<Arch>(e_, rows, &KernelArgs::c_rows, first, registers.general());
  }

  // `first` is the address of the part's first column. Elements have 1 or 4 bytes.
  void load(const Vec& to, const Mem& first, int vector, int element_bytes = 4) {
    typename Arch::VectorMath(e_).load_columns(
        to, first.cloneAdjusted(vector * e_.lanes * element_bytes), first_vector_ + vector,
        element_bytes);
  }
  void load(const Vec& to, const Gp& first, int vector) {
    load(to, math_.memory(first, 0), vector);
  }

  // For elements of 4 bytes. It may change `value`.
  void store(const Gp& first, const Vec& value, int vector) {
    typename Arch::VectorMath(e_).store_columns(math_.memory(first, vector * e_.vector_bytes()),
                                                value, first_vector_ + vector);
  }

 private:
  typename Arch::Emitter& e_;
  typename Arch::ScalarMath math_;
  const int first_vector_;
  Registers registers_;
  const Gp column_;
};

}  // namespace briskgemm::generator
