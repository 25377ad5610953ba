// Turns a source of activations into rows of unsigned bytes, one block at a time.
#pragma once

#include "briskgemm/detail/activations.h"
#include "pack/bytes.h"

namespace briskgemm {

using detail::Activations;

// The pitch of rows of `bytes` in scratch: whole cache lines, spread over the cache's sets.
inline i64 scratch_pitch(i64 bytes) {
  const i64 pitch = round_up(bytes, 64);
  return pitch % 1024 == 0 ? pitch + 64 : pitch;
}

struct ActivationBlock {
  i64 first_row;
  i64 rows;
  i64 group;
  i64 depth;
  u8* to;  // Rows at scratch_pitch(depth).
};

// Where the block starts in a source that is a matrix of T.
template <class T>
const T* origin(const Activations& a, i64 first_row, i64 first_column) {
  const i64 offset =
      a.transposed ? first_column * a.ld + first_row : first_row * a.ld + first_column;
  return static_cast<const T*>(a.data) + offset;
}

// For the kinds whose bytes all have one scale: kUint8, kInt8, kPatches and kFloatsWithScale.
void copy_activations(const Activations& a, const ActivationBlock& block);

}  // namespace briskgemm
