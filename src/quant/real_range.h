// What FBGEMM's way of choosing a quantization and our own have in common.
#pragma once

#include <algorithm>
#include <cmath>

#include "base/check.h"
#include "base/numbers.h"
#include "base/rounding.h"

namespace briskgemm {

struct RealRange {
  float min;
  float max;
};

// [min, max], widened to include 0. An observer that has seen no value yet reports (+inf, -inf),
// which is the empty range.
inline RealRange checked_range_with_zero(const char* where, float min, float max) {
  if (min == INFINITY && max == -INFINITY) return {0, 0};
  if (!std::isfinite(min) || !std::isfinite(max) || min > max) {
    fail(where, ": min is ", min, " and max is ", max, ", but they must be finite and in order");
  }
  return {std::min(min, 0.0F), std::max(max, 0.0F)};
}

// The step from `lowest` to `highest` that stands for 0, when steps of `scale` cover `range`.
// It counts from the end of the range that suffers less from rounding.
inline i32 choose_zero_point(RealRange range, double scale, double lowest, double highest) {
  const double min_steps = range.min / scale;
  const double max_steps = range.max / scale;
  const bool from_below =
      std::abs(lowest) + std::abs(min_steps) < std::abs(highest) + std::abs(max_steps);
  const double exact = from_below ? lowest - min_steps : highest - max_steps;
  return static_cast<i32>(nearest_whole(std::clamp(exact, lowest, highest)));
}

}  // namespace briskgemm
