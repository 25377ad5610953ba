// The memory that a generated kernel reads its arguments from and keeps its state in.
#pragma once

#include <cstddef>

#include "kernel/contract.h"
#include "kernel/x86/emitter.h"

namespace briskgemm::x86 {

// What a kernel makes of KernelArgs::workspace. Nothing but kArgs and the masks stays in a register
// from one tile to the next.
struct Workspace {
  u64 callers_registers[5];

  // From the Launch.
  i64 rows;
  i64 tall_rows;
  i64 blocks;
  i64 block_columns;
  i64 a_block_bytes;

  // The same throughout a launch.
  i64 panel_stride;     // From one panel of a tile to the next.
  i64 whole_run_bytes;  // The part of a run that is whole steps.
  i64 tail_bytes;       // The rest.

  // Of the current block.
  i64 blocks_left;
  i64 column;        // Of C.
  i64 panel_column;  // Of B.
  const u8* a;
  const u8* b;

  // Of the current tile.
  i64 row;
  const u8* ahead;  // The weights that it prefetches.
  const Tap* tap;
  i64 chunks_left;  // In the current block of block weights.

  // The bits by which a run's last four bytes are shifted down. The instruction reads 16 bytes.
  alignas(16) i64 tail_shift;

  // For sums that have no register.
  alignas(64) u8 vectors[2048];
};
static_assert(sizeof(Workspace) <= sizeof(KernelArgs::workspace));

// offsetof, for a pointer to a member.
template <class Struct, class Field>
int offset_of(Field Struct::*field) {
  static constexpr Struct kAny{};
  return static_cast<int>(address_difference(&(kAny.*field), &kAny));
}

// A field of the struct that `pointer` points to.
template <class Struct, class Field>
Mem field_at(const Gp& pointer, Field Struct::*field) {
  return ptr(pointer, offset_of(field), sizeof(Field));
}

template <class Field>
Mem at(Field KernelArgs::*field) {
  return field_at(kArgs, field);
}

template <class Field>
Mem at(Field SlidingArgs::*field) {
  return field_at(kArgs, field).cloneAdjusted(offsetof(KernelArgs, sliding));
}

template <class Field>
Mem at(Field Workspace::*field) {
  return field_at(kArgs, field).cloneAdjusted(offsetof(KernelArgs, workspace));
}

// Place `index` of Workspace::vectors.
inline Mem spare_vector(const Emitter& e, int index) {
  const int offset = index * e.vector_bytes();
  expect(offset < int{sizeof(Workspace::vectors)}, "a tile's sums fit the workspace");
  return ptr(
      kArgs,
      static_cast<int>(offsetof(KernelArgs, workspace) + offsetof(Workspace, vectors)) + offset);
}

// rows[i] = `base` + the entry of `table` for the current tile's row i. It overwrites `scratch`.
inline void point_to_rows(Emitter& e, const std::vector<Gp>& rows, const Mem& table, const Gp& base,
                          const Gp& scratch) {
  e.mov(scratch, at(&Workspace::row));
  e.shl(scratch, 3);
  e.add(scratch, table);
  for (int row = 0; row < std::ssize(rows); ++row) {
    e.mov(rows[row], ptr(scratch, row * 8));
    e.add(rows[row], base);
  }
}

}  // namespace briskgemm::x86
