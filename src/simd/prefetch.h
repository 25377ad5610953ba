#pragma once

#include "base/numbers.h"

namespace briskgemm {

inline constexpr i64 kLineBytes = 64;

// The address need not be valid.
[[gnu::always_inline]] inline void prefetch_line(u64 address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address));
}

}  // namespace briskgemm
