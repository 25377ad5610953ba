// Conversions between float and the 16-bit formats. They work on the bits, so no compiler flag or
// floating-point mode changes a result.
#pragma once

#include "briskgemm/detail/half.h"
#include "fbgemm/Types.h"

namespace fbgemm {
inline namespace brisk {

/// Exact, except that a signalling NaN becomes quiet.
[[gnu::always_inline]] inline float cpu_half2float(float16 value) {
  return briskgemm::detail::from_half(value);
}

/// Rounds to nearest, ties to even. Magnitudes from 65520 on become infinite.
[[gnu::always_inline]] inline float16 cpu_float2half_rn(float value) {
  return briskgemm::detail::to_half(value, true);
}

/// The same as cpu_float2half_rn.
[[gnu::always_inline]] inline float16 cpu_float2half(float value) {
  return cpu_float2half_rn(value);
}

/// Rounds toward zero, so a finite value stays finite.
[[gnu::always_inline]] inline float16 cpu_float2half_rz(float value) {
  return briskgemm::detail::to_half(value, false);
}

/// Exact.
[[gnu::always_inline]] inline float cpu_bf162float(bfloat16 value) {
  return briskgemm::detail::from_bfloat16(value);
}

/// Rounds to nearest, ties away from zero. A NaN stays a NaN.
[[gnu::always_inline]] inline bfloat16 cpu_float2bfloat16(float value) {
  return briskgemm::detail::to_bfloat16(value, false);
}

}  // namespace brisk
}  // namespace fbgemm
