// Short names for what many tests spell out.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>

#include "fbgemm/Utils.h"

namespace briskgemm::test {

inline constexpr auto kPlain = fbgemm::matrix_op_t::NoTranspose;
inline constexpr auto kTransposed = fbgemm::matrix_op_t::Transpose;
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

inline std::uint32_t bits(float value) { return std::bit_cast<std::uint32_t>(value); }

}  // namespace briskgemm::test
