#pragma once

#include "base/numbers.h"

namespace briskgemm {

// Maps x to clamp(zero_point + rne(x * multiplier), lowest, highest), and NaN to lowest.
struct Grid {
  float multiplier;
  i32 zero_point;
  i64 lowest;
  i64 highest;
};

}  // namespace briskgemm
