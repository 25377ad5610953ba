#pragma once

#include <cstdint>

// The inline namespace gives our symbols other names than the original FBGEMM's, so one process
// can hold both.
namespace fbgemm {
inline namespace brisk {

/// The bits of an IEEE 754 half-precision number.
using float16 = std::uint16_t;
/// The upper 16 bits of a float.
using bfloat16 = std::uint16_t;

/// ceil(val / unit), for a positive unit.
constexpr std::int64_t div_up(std::int64_t val, std::int64_t unit) {
  return val / unit + (val % unit > 0 ? 1 : 0);
}

/// The least multiple of a positive `unit` that is not below `val`.
constexpr std::int64_t round_up(std::int64_t val, std::int64_t unit) {
  return div_up(val, unit) * unit;
}

}  // namespace brisk
}  // namespace fbgemm
