// Turns any source of activations into rows of unsigned bytes, one block at a time.
#pragma once

#include "briskgemm/detail/int8_gemm.h"
#include "pack/bytes.h"

namespace briskgemm {

using detail::Activations;

// Whether kernels can read rows of `depth` bytes where they lie.
inline bool reads_in_place(const Activations& a, i64 depth) {
  return a.kind == Activations::Kind::kUint8 && !a.transposed && depth >= kStepDepth;
}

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
  // Filled for Activations::Kind::kFloatPerRow.
  float* scales;
  i32* zero_points;
};

void copy_activations(const Activations& a, const ActivationBlock& block);

}  // namespace briskgemm
