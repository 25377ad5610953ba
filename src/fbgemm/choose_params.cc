// Which steps round to float and which stay in double is part of the result: saved models depend on
// getting FBGEMM's very parameters.
#include <algorithm>
#include <bit>
#include <cmath>

#include "base/check.h"
#include "base/numbers.h"
#include "fbgemm/QuantUtils.h"
#include "quant/real_range.h"
#include "simd/in_default_environment.h"

namespace fbgemm {
inline namespace brisk {
namespace {

using briskgemm::fail;
using briskgemm::i32;
using briskgemm::i64;
using briskgemm::RealRange;
using briskgemm::u32;

constexpr const char* kWhere = "ChooseQuantizationParams";
// About the least normal half-precision number, so that a scale survives being stored as one.
constexpr float kLeastScale = 6.1e-5F;

// The narrowest range that covers `range` with one more step below 0 than above.
RealRange symmetric_range(RealRange range, i64 steps) {
  const i64 above = steps / 2;
  const auto up = static_cast<float>(above);
  const auto down = static_cast<float>(above + 1);
  const float unit = std::max(-range.min / down, range.max / up);
  return {-unit * down, unit * up};
}

float next_power_of_two(float value) {
  int exponent = 0;
  return std::frexp(value, &exponent) == 0.5F ? value : std::ldexp(1.0F, exponent);
}

int bits_to_hold(i32 qmin, i32 qmax) {
  const auto largest = static_cast<u32>(std::max(qmax, ~qmin));
  return static_cast<int>(std::bit_width(largest)) + (qmin < 0 ? 1 : 0);
}

TensorQuantizationParams choose_params(float min, float max, i32 qmin, i32 qmax,
                                       bool preserve_sparsity, bool force_scale_power_of_two) {
  RealRange range = briskgemm::checked_range_with_zero(kWhere, min, max);
  const bool symmetric = preserve_sparsity && min < 0 && max > 0;
  briskgemm::check_at_least(kWhere, "qmax", qmax, i64{qmin} + (symmetric ? 2 : 1));
  const i64 steps = i64{qmax} - qmin;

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
    if (range.min == 0) {
      range = {0, width};
    } else if (range.max == 0) {
      range = {-width, 0};
    } else {
      range = {range.min * stretch, range.max * stretch};
    }
    scale = kLeastScale;
  }

  const auto middle = static_cast<i32>(std::nearbyint((static_cast<double>(qmin) + qmax) / 2));
  const i32 zero_point =
      symmetric ? middle : briskgemm::choose_zero_point(range, scale, qmin, qmax);
  return {scale, zero_point, bits_to_hold(qmin, qmax)};
}

}  // namespace

TensorQuantizationParams ChooseQuantizationParams(float min, float max, i32 qmin, i32 qmax,
                                                  bool preserve_sparsity,
                                                  bool force_scale_power_of_two) {
  return briskgemm::in_default_environment(choose_params, min, max, qmin, qmax, preserve_sparsity,
                                           force_scale_power_of_two);
}

}  // namespace brisk
}  // namespace fbgemm
