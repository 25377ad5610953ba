#pragma once

#include <cstdint>

namespace briskgemm {

using i8 = std::int8_t;
using u8 = std::uint8_t;
using i16 = std::int16_t;
using u16 = std::uint16_t;
using i32 = std::int32_t;
using u32 = std::uint32_t;
using i64 = std::int64_t;
using u64 = std::uint64_t;

// For values that are not negative. Always inlined, so that a *.simd.cc file leaves no copy for the
// linker to pick.
[[gnu::always_inline]] constexpr i64 ceil_div(i64 value, i64 divisor) {
  return static_cast<i64>(static_cast<u64>(value + divisor - 1) / static_cast<u64>(divisor));
}

[[gnu::always_inline]] constexpr i64 round_up(i64 value, i64 multiple) {
  return ceil_div(value, multiple) * multiple;
}

// to - from, for pointers into different objects.
inline i64 address_difference(const void* to, const void* from) {
  return static_cast<i64>(reinterpret_cast<std::uintptr_t>(to) -
                          reinterpret_cast<std::uintptr_t>(from));
}

}  // namespace briskgemm
