// The float totals of a tile of block weights: in registers if there are enough, else in the
// workspace.
#pragma once

#include <optional>

#include "kernel/generator/tile.h"

namespace briskgemm::generator {

template <class Arch>
struct Totals {
  using Emitter = typename Arch::Emitter;
  using Vec = typename Arch::Vec;

  // They leave `other_registers` vector registers free.
  Totals(const Emitter& e, typename Arch::Registers& registers, int row_count, int vector_count,
         int other_registers)
      : rows(row_count), vectors(vector_count) {
    if (size() + other_registers <= e.free_vectors())
      in_registers.emplace(registers, rows, vectors);
  }

  int size() const { return rows * vectors; }

  typename Arch::Mem in_memory(const Emitter& e, int row, int vector) const {
    return Arch::ScalarMath::in_args(spare_vector_offset(row * vectors + vector, e.vector_bytes()));
  }

  // Calls set(part) to give all totals their first values. Those in memory go `part_vectors` at a
  // time.
  template <class Set>
  void begin(Emitter& e, int part_vectors, Set set) const {
    if (in_registers) return set(TilePart<Arch>{.sums = *in_registers});
    each_part(e, part_vectors, [&](const TilePart<Arch>& part) {
      set(part);
      part.sums.each([&](const Vec& sum, int row, int vector) {
        e.store_bytes(in_memory(e, row, part.first_vector + vector), sum, e.vector_bytes());
      });
    });
  }

  // Calls use(part) with the finished totals, in the same way.
  template <class Use>
  void finish(Emitter& e, int part_vectors, Use use) const {
    if (in_registers) return use(TilePart<Arch>{.sums = *in_registers});
    each_part(e, part_vectors, [&](const TilePart<Arch>& part) {
      part.sums.each([&](const Vec& sum, int row, int vector) {
        e.load_bytes(sum, in_memory(e, row, part.first_vector + vector), e.vector_bytes());
      });
      use(part);
    });
  }

  int rows;
  int vectors;
  std::optional<Sums<Arch>> in_registers;

 private:
  template <class Visit>
  void each_part(Emitter& e, int part_vectors, Visit visit) const {
    for (int first = 0; first < vectors; first += part_vectors) {
      typename Arch::Registers registers(e);
      const Sums<Arch> sums(registers, rows, std::min(part_vectors, vectors - first));
      visit(TilePart<Arch>{.sums = sums, .first_vector = first});
    }
  }
};

}  // namespace briskgemm::generator
