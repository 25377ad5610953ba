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

// Adding this to a number of much smaller magnitude leaves that number, rounded to an integer, in
// the low bits of the sum.
template <class Real>
inline constexpr Real kRounder = sizeof(Real) == 4 ? 0x1.8p23 : 0x1.8p52;

// A Grid's rule for one value that is already multiplied. Whatever is too large to round here is
// clamped anyway. Always inlined, since *.simd.cc files use it.
[[gnu::always_inline]] inline double nearest_step(float scaled, i32 zero_point, double lowest,
                                                  double highest) {
  double step = (scaled + kRounder<double>)-kRounder<double> + zero_point;
  step = step > lowest ? step : lowest;
  return step < highest ? step : highest;
}

}  // namespace briskgemm
