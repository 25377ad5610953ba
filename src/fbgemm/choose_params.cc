// Which steps round to float and which stay in double is part of the result: saved models depend on
// getting FBGEMM's very parameters.
#include <algorithm>
#include <bit>
#include <cmath>

#include "base/check.h"
#include "base/numbers.h"
#include "base/rounding.h"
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

constexpr const char* kChooseParams = "ChooseQuantizationParams";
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
  const double above = briskgemm::power_of_two(briskgemm::exponent_above(value));
  return above / 2 == value ? value : static_cast<float>(above);
}

int bits_to_hold(i32 qmin, i32 qmax) {
  const auto largest = static_cast<u32>(std::max(qmax, ~qmin));
  return static_cast<int>(std::bit_width(largest)) + (qmin < 0 ? 1 : 0);
}

TensorQuantizationParams choose_params(float min, float max, i32 qmin, i32 qmax,
                                       bool preserve_sparsity, bool force_scale_power_of_two) {
  RealRange range = briskgemm::checked_range_with_zero(kChooseParams, min, max);
  const bool symmetric = preserve_sparsity && min < 0 && max > 0;
  briskgemm::check_at_least(kChooseParams, "qmax", qmax, i64{qmin} + (symmetric ? 2 : 1));
  const i64 steps = i64{qmax} - qmin;

  if (symmetric) range = symmetric_range(range, steps);
  auto scale = static_cast<float>((double{range.max} - range.min) / static_cast<double>(steps));
  if (std::isinf(1.0F / scale)) scale = 0.1F;
  if (force_scale_power_of_two && std::isfinite(scale)) scale = next_power_of_two(scale);
  if (std::isinf(scale)) {
    fail(kChooseParams, ": min is ", min, " and max is ", max,
         ", too far apart for a finite scale");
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

  const auto middle =
      static_cast<i32>(briskgemm::nearest_whole((static_cast<double>(qmin) + qmax) / 2));
  const i32 zero_point =
      symmetric ? middle : briskgemm::choose_zero_point(range, scale, qmin, qmax);
  return {scale, zero_point, bits_to_hold(qmin, qmax)};
}

struct FixedPoint {
  i32 multiplier;
  int right_shift;
};

FixedPoint to_fixed_point(float real, int precision) {
  int exponent = briskgemm::exponent_above(real);
  const double fraction = real / briskgemm::power_of_two(exponent);
  const double limit = briskgemm::power_of_two(precision - 1);
  double multiplier = briskgemm::nearest_whole(fraction * limit);
  if (multiplier == limit) {  // Rounding has carried into the sign bit.
    multiplier /= 2;
    ++exponent;
  }
  return {static_cast<i32>(multiplier), 31 - exponent};
}

}  // namespace

void ChooseRequantizationMultiplier(float real_multiplier, i32* quantized_multiplier,
                                    int* right_shift, int requantization_multiplier_precision) {
  const int precision = requantization_multiplier_precision;
  briskgemm::check_not_null(__func__, "quantized_multiplier", quantized_multiplier);
  briskgemm::check_not_null(__func__, "right_shift", right_shift);
  briskgemm::check_between(__func__, "requantization_multiplier_precision", precision, 2, 32);
  if (!std::isfinite(real_multiplier)) {
    fail("ChooseRequantizationMultiplier: real_multiplier is ", real_multiplier,
         ", but must be finite");
  }
  const FixedPoint fixed =
      briskgemm::in_default_environment(to_fixed_point, real_multiplier, precision);
  if (fixed.right_shift < 0) {
    fail("ChooseRequantizationMultiplier: real_multiplier is ", real_multiplier,
         ", but must be below 2^31 in magnitude");
  }
  *quantized_multiplier = fixed.multiplier;
  *right_shift = fixed.right_shift;
}

TensorQuantizationParams ChooseQuantizationParams(float min, float max, i32 qmin, i32 qmax,
                                                  bool preserve_sparsity,
                                                  bool force_scale_power_of_two) {
  return briskgemm::in_default_environment(choose_params, min, max, qmin, qmax, preserve_sparsity,
                                           force_scale_power_of_two);
}

}  // namespace brisk
}  // namespace fbgemm
