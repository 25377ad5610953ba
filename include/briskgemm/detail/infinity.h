// The bounds that bound nothing. They are made from their bits, since a client may be compiled with
// -ffast-math, where clang leaves the result of std::numeric_limits<float>::infinity() undefined.
#pragma once

namespace briskgemm::detail {

inline constexpr float kPlusInfinity = __builtin_bit_cast(float, 0x7f800000U);
inline constexpr float kMinusInfinity = __builtin_bit_cast(float, 0xff800000U);

}  // namespace briskgemm::detail
