// Emits what a tile's sums begin with. epilogue.h lists the operations that it uses.
#pragma once

#include "kernel/generator/tile.h"

namespace briskgemm::generator {

template <class Arch>
class FirstValues {
 public:
  using Registers = typename Arch::Registers;
  using Gp = typename Arch::Gp;
  using Vec = typename Arch::Vec;

  FirstValues(typename Arch::Emitter& e, const Sums<Arch>& sums, PartColumns<Arch>& columns)
      : e_(e), tile_(e.key.tile), scalars_(e), math_(e), sums_(sums), columns_(columns) {}

  // Gives the sums their first values.
  void set() {
    Registers registers(e_);
    const Gp starts = registers.general();
    if (tile_.starts) columns_.point_to(starts, &EpilogueArgs::starts);
    sums_.each([&](const Vec& sum, int row, int vector) {
      if (!tile_.starts) {
        math_.zero(sum);
      } else if (row == 0) {
        columns_.load(sum, starts, vector);
      } else {
        math_.copy(sum, sums_(0, vector));
      }
    });
    if (tile_.partial) take_partial_sums();
  }

  // The same for integer sums that already hold something.
  void add() {
    if (tile_.partial) take_partial_sums();
    if (!tile_.starts) return;

    Registers registers(e_);
    const Gp starts = registers.general();
    const Vec start = registers.vector();
    columns_.point_to(starts, &EpilogueArgs::starts);
    for (int vector = 0; vector < sums_.vectors; ++vector) {
      columns_.load(start, starts, vector);
      for (int row = 0; row < sums_.rows; ++row) {
        math_.add_integers(sums_(row, vector), sums_(row, vector), start);
      }
    }
  }

  // The same for a sliding tile whose sums hold its row terms, which the factors multiply first.
  void add_to_row_terms() {
    Registers registers(e_);
    const Gp factors = registers.general();
    const Vec factor = registers.vector();
    const Vec zero = registers.vector();
    math_.zero(zero);
    columns_.point_to(factors, &EpilogueArgs::factors);
    for (int vector = 0; vector < sums_.vectors; ++vector) {
      columns_.load(factor, factors, vector);
      math_.subtract_integers(factor, zero, factor);
      for (int row = 0; row < sums_.rows; ++row) {
        math_.multiply_integers(sums_(row, vector), sums_(row, vector), factor);
      }
    }
    PartColumns<Arch> columns(e_, {.sums = sums_});
    FirstValues(e_, sums_, columns).add();
  }

 private:
  // Integer sums gain the partial ones, and float sums are replaced.
  void take_partial_sums() {
    Registers registers(e_);
    const bool floats = traits(e_.key.access.dot).float_sums;
    const Gp pointer = registers.general();
    const Gp offset = registers.general();
    const Vec partial = registers.vector();
    const Vec scale = registers.vector();
    columns_.point_to(pointer, &KernelArgs::partial, 4);
    scalars_.set(offset, &Workspace::row);
    scalars_.multiply(offset, &KernelArgs::partial_row_bytes);
    scalars_.add(pointer, offset);
    if (floats) math_.broadcast(scale, scalars_.argument(&KernelArgs::partial_scale));
    sums_.each([&](const Vec& sum, int row, int vector) {
      if (row > 0 && vector == 0) scalars_.add(pointer, &KernelArgs::partial_row_bytes);
      columns_.load(partial, pointer, vector);
      if (floats) {
        math_.multiply(sum, partial, scale);
      } else {
        math_.add_integers(sum, sum, partial);
      }
    });
  }

  typename Arch::Emitter& e_;
  const TileKey tile_;
  typename Arch::ScalarMath scalars_;
  typename Arch::VectorMath math_;
  const Sums<Arch>& sums_;
  PartColumns<Arch>& columns_;
};

}  // namespace briskgemm::generator
