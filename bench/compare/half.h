#pragma once

#include <cmath>
#include <cstdint>

namespace compare {

// The value of an FP16 number that is normal. The workers' data depends on no library.
inline float half_value(std::uint16_t bits) {
  const float sign = (bits & 0x8000) != 0 ? -1.0F : 1.0F;
  return std::ldexp(sign * static_cast<float>(1024 + bits % 1024), (bits >> 10 & 31) - 25);
}

}  // namespace compare
