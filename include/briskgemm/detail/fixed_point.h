#pragma once

#include <cstdint>

namespace briskgemm::detail {

/// a * b / 2^right_shift, rounded to nearest with ties up, for any shift from 0 on. Always inlined,
/// so that the library's AVX-512 code leaves no copy for the linker to pick.
[[gnu::always_inline]] inline std::int64_t multiply_and_shift(std::int32_t a, std::int32_t b,
                                                              int right_shift) {
  const std::int64_t product = std::int64_t{a} * b;
  if (right_shift == 0) return product;
  // Shifting before the half is added keeps the sum from overflowing.
  const std::int64_t halves = product >> (right_shift < 64 ? right_shift - 1 : 63);
  return (halves + 1) >> 1;
}

}  // namespace briskgemm::detail
