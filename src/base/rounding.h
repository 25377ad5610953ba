// What we need of <cmath> beyond the operators. The C library is not trusted with a result:
// mingw-w64's nearbyint follows the rounding mode of the x87 unit, which DefaultFloatEnvironment
// doesn't set.
#pragma once

#include <bit>
#include <cmath>

#include "base/numbers.h"

namespace briskgemm {

// To the nearest whole number, with ties to even. It needs the default rounding mode.
inline double nearest_whole(double value) {
  constexpr double kRounder = 0x1p52;  // From here on, a double has no bits for a fraction.
  const double size = std::abs(value);
  return size < kRounder ? std::copysign(size + kRounder - kRounder, value) : value;
}

// As std::floor and std::ceil, in any rounding mode.
inline double whole_below(double value) {
  const double whole = nearest_whole(value);
  return whole > value ? whole - 1 : whole;
}
inline double whole_above(double value) { return -whole_below(-value); }

// The neighbours of a float that is not negative.
inline float float_above(float value) {
  return std::bit_cast<float>(std::bit_cast<u32>(value) + 1);
}
inline float float_below(float value) {
  return std::bit_cast<float>(std::bit_cast<u32>(value) - 1);
}

// From 2^-1022 to 2^1023.
inline double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<u64>(exponent + 1023) << 52);
}

// The least exponent whose power of two exceeds the size of a finite `value`, or 0 for 0.
inline int exponent_above(float value) {
  if (value == 0) return 0;
  return static_cast<int>(std::bit_cast<u64>(std::abs(double{value})) >> 52) - 1022;
}

}  // namespace briskgemm
