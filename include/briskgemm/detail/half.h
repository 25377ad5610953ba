// Conversions between float and the 16-bit formats. They work on the bits, so no compiler flag or
// floating-point mode changes a result.
//
// All are always inlined, so that the library's AVX-512 code leaves no copy of them for the linker
// to pick. They choose between values and never branch, so that loops over them vectorize.
#pragma once

#include <cstdint>
#include <cstring>

namespace briskgemm::detail {

[[gnu::always_inline]] inline std::uint32_t bits_of(float value) {
  std::uint32_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

[[gnu::always_inline]] inline float float_of(std::uint32_t bits) {
  float value = 0;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

/// Rounds to nearest even, or else toward zero. NaNs convert as in x86's F16C.
[[gnu::always_inline]] inline std::uint16_t to_half(float value, bool nearest) {
  constexpr std::uint32_t kFloatInfinity = 0x7f800000, kInfinity = 0x7c00;
  constexpr std::uint32_t kRebias = 127 - 15;
  const std::uint32_t magnitude = bits_of(value) & 0x7fffffff;
  const std::uint32_t exponent = magnitude >> 23;
  const bool normal = exponent > kRebias;
  // A subnormal result shows its leading one and drops more bits. From 25 on, nothing is left.
  const std::uint32_t digits =
      normal ? magnitude - (kRebias << 23) : (magnitude & 0x7fffff) | 0x800000;
  const std::uint32_t dropped = normal ? 13 : (exponent > 101 ? 126 - exponent : 25);
  const std::uint32_t nudge = nearest ? (1U << (dropped - 1)) - 1 + (digits >> dropped & 1) : 0;
  const std::uint32_t most = nearest || magnitude == kFloatInfinity ? kInfinity : kInfinity - 1;
  std::uint32_t half = (digits + nudge) >> dropped;
  half = half < most ? half : most;
  half = magnitude > kFloatInfinity ? 0x7e00 | (magnitude >> 13 & 0x3ff) : half;
  return static_cast<std::uint16_t>((bits_of(value) >> 16 & 0x8000) | half);
}

/// Rounds ties to even, or else away from zero. A NaN stays a NaN.
[[gnu::always_inline]] inline std::uint16_t to_bfloat16(float value, bool ties_to_even) {
  const std::uint32_t bits = bits_of(value);
  const std::uint32_t rounded = bits + (ties_to_even ? 0x7fff + (bits >> 16 & 1) : 0x8000);
  const bool nan_lost = (bits & 0x7fffffff) > 0x7f800000 && (rounded & 0x7f0000) == 0;
  return static_cast<std::uint16_t>((nan_lost ? bits | 0x400000 : rounded) >> 16);
}

/// Exact, except that a signalling NaN becomes quiet.
[[gnu::always_inline]] inline float from_half(std::uint16_t value) {
  const std::uint32_t half = value;
  const std::uint32_t magnitude = half & 0x7fff;
  const std::uint32_t special = magnitude > 0x7c00 ? 0x7fc00000 : 0x7f800000;
  std::uint32_t bits = (magnitude << 13) + ((127 - 15) << 23);
  bits = magnitude >= 0x7c00 ? bits | special : bits;
  // A subnormal half is this product, which is exact and is never a subnormal float.
  const std::uint32_t small = bits_of(static_cast<float>(value & 0x3ff) * 0x1p-24F);
  const std::uint32_t is_small = magnitude < 0x400 ? ~0U : 0U;
  return float_of((half & 0x8000) << 16 | (small & is_small) | (bits & ~is_small));
}

[[gnu::always_inline]] inline float from_bfloat16(std::uint16_t value) {
  return float_of(std::uint32_t{value} << 16);
}

}  // namespace briskgemm::detail
