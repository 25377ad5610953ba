#pragma once

#include "base/check.h"
#include "base/numbers.h"

namespace briskgemm {

// The arguments of an elementwise function. Empty arrays may be null.
inline void check_arrays(const char* where, const void* src, const void* dst,
                         const char* length_name, i64 length) {
  check_at_least(where, length_name, length, 0);
  if (length == 0) return;
  check_not_null(where, "src", src);
  check_not_null(where, "dst", dst);
}

}  // namespace briskgemm
