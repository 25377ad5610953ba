// Which steps round to float and which stay in double is part of the result: saved models depend on
// getting FBGEMM's very parameters.
#include <algorithm>
#include <bit>
#include <cmath>

#include "base/check.h"
#include "base/numbers.h"
#include "fbgemm/QuantUtils.h"

namespace fbgemm {
inline namespace brisk {
namespace {

using briskgemm::fail;
using briskgemm::i32;
using briskgemm::i64;
using briskgemm::u32;

constexpr const char* kWhere = "ChooseQuantizationParams";
// About the least normal half-precision number, so that a scale survives being stored as one.
constexpr float kLeastScale = 6.1e-5F;

struct Range {
  float min, max;
};

// The narrowest range that covers `range` with one more step below 0 than above.
Range symmetric_range(Range range, i64 steps) {
  const i64 above = steps / 2;
  const auto up = static_cast<float>(above), down = static_cast<float>(above + 1);
  const float unit = std::max(-range.min / down, range.max / up);
  return {-unit * down, unit * up};
}

float next_power_of_two(float value) {
  int exponent = 0;
  return std::frexp(value, &exponent) == 0.5F ? value : std::ldexp(1.0F, exponent);
}

// Works from the end of the range that suffers less from rounding.
double real_zero_point(Range range, double scale, double qmin, double qmax) {
  const double low = range.min / scale, high = range.max / scale;
  return std::abs(qmin) + std::abs(low) < std::abs(qmax) + std::abs(high) ? qmin - low
                                                                          : qmax - high;
}

int bits_to_hold(i32 qmin, i32 qmax) {
  const auto largest = static_cast<u32>(std::max(qmax, ~qmin));
  return static_cast<int>(std::bit_width(largest)) + (qmin < 0 ? 1 : 0);
}

}  // namespace

TensorQuantizationParams ChooseQuantizationParams(float min, float max, i32 qmin, i32 qmax,
                                                  bool preserve_sparsity,
                                                  bool force_scale_power_of_two) {
  if (!std::isfinite(min) || !std::isfinite(max) || min > max) {
    fail(kWhere, ": min is ", min, " and max is ", max, ", but they must be finite and in order");
  }
  const bool symmetric = preserve_sparsity && min < 0 && max > 0;
  briskgemm::check_at_least(kWhere, "qmax", qmax, i64{qmin} + (symmetric ? 2 : 1));
  const i64 steps = i64{qmax} - qmin;

  Range range = {std::min(min, 0.0F), std::max(max, 0.0F)};
  if (symmetric) range = symmetric_range(range, steps);
  auto scale = static_cast<float>((double{range.max} - range.min) / static_cast<double>(steps));
  if (std::isinf(1.0F / scale)) scale = 0.1F;
  if (force_scale_power_of_two && std::isfinite(scale)) scale = next_power_of_two(scale);
  if (std::isinf(scale)) {
    fail(kWhere, ": min is ", min, " and max is ", max, ", too far apart for a finite scale");
  }
  if (scale < kLeastScale) {
    const float stretch = kLeastScale / scale;
    const float width = kLeastScale * static_cast<float>(steps);
    if (range.min == 0 || range.max == 0) {
      range = range.min == 0 ? Range{0, width} : Range{-width, 0};
    } else {
      range = {range.min * stretch, range.max * stretch};
    }
    scale = kLeastScale;
  }

  const double zero_point = symmetric ? (static_cast<double>(qmin) + qmax) / 2
                                      : real_zero_point(range, scale, qmin, qmax);
  return {scale, static_cast<i32>(std::nearbyint(std::clamp<double>(zero_point, qmin, qmax))),
          bits_to_hold(qmin, qmax)};
}

}  // namespace brisk
}  // namespace fbgemm
