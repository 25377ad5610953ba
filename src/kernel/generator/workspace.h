// The memory that a generated kernel reads its arguments from and keeps its state in.
#pragma once

#include <cstddef>

#include "base/check.h"
#include "kernel/contract.h"

namespace briskgemm::generator {

// What a kernel makes of KernelArgs::workspace. Nothing but the KernelArgs and any masks stays in a
// register from one tile to the next.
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

  // Of a pipelined kernel: where the rows that wait for their epilogue end in `vectors`, and their
  // columns in its arrays.
  const u8* waiting_end;
  const float* waiting_scales;
  const float* waiting_biases;
  const float* waiting_bias_scales;
  i64 run_end;  // While they have its register.

  // The bits by which a run's last four bytes are shifted down. The instruction reads 16 bytes.
  alignas(16) i64 tail_shift;

  // For sums that have no register.
  alignas(64) u8 vectors[2048];
  u8 constants[5 * 64];  // Of a pipelined epilogue.

  u64 callers_vectors[8];  // The parts of them that a function must preserve.
};
static_assert(sizeof(Workspace) <= sizeof(KernelArgs::workspace));

// offsetof, for a pointer to a member.
template <class Struct, class Field>
int offset_of(Field Struct::* field) {
  static constexpr Struct kAny{};
  return static_cast<int>(address_difference(&(kAny.*field), &kAny));
}

// The same from the start of the KernelArgs.
template <class Field>
int offset_in_args(Field KernelArgs::* field) {
  return offset_of(field);
}

template <class Field>
int offset_in_args(Field SlidingArgs::* field) {
  return offset_of(&KernelArgs::sliding) + offset_of(field);
}

template <class Field>
int offset_in_args(Field Workspace::* field) {
  return offset_of(&KernelArgs::workspace) + offset_of(field);
}

// That of place `index` in Workspace::vectors.
inline int spare_vector_offset(int index, int vector_bytes) {
  const int offset = index * vector_bytes;
  expect(offset < int{sizeof(Workspace::vectors)}, "a tile's sums fit the workspace");
  return offset_in_args(&Workspace::vectors) + offset;
}

}  // namespace briskgemm::generator
