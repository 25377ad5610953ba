#pragma once

#include "base/numbers.h"

namespace briskgemm {

// Maps a sum to clamp(zero_point + multiply_and_shift(sum, multiplier, right_shift)).
struct FixedPointGrid {
  i32 multiplier;
  int right_shift;  // From 0 on.
  i32 zero_point;
  i64 lowest;
  i64 highest;
};

struct FixedPointOps {
  // Writes integers of `bytes` each. `to` may be `from` if those are 4.
  void (*requantize)(const i32* from, void* to, i64 count, const FixedPointGrid& grid, int bytes);

  static const FixedPointOps kBaseline, kAvx2, kAvx512;
};

}  // namespace briskgemm
