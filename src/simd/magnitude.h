#pragma once

#include "simd/vector.h"

namespace briskgemm {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces): each build needs its own copy.

// The greatest absolute value, or 0. The compiler vectorizes this loop.
inline u32 find_largest_magnitude(const i32* numbers, i64 count) {
  u32 largest = 0;
  for (i64 i = 0; i < count; ++i) {
    const auto bits = static_cast<u32>(numbers[i]);
    largest = greater(largest, lesser(bits, 0 - bits));
  }
  return largest;
}

}  // namespace
}  // namespace briskgemm
