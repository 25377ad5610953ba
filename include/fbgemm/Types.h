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

}  // namespace brisk
}  // namespace fbgemm
