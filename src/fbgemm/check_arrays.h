#pragma once

#include "base/check.h"
#include "base/numbers.h"
#include "base/overlap.h"

namespace briskgemm {

// An array that an elementwise function reads or writes, and its name in the header.
struct NamedArray {
  const char* name;
  const void* data;
  i64 element_bytes;
};

// Empty arrays may be null. The loops can work in place, but on no other kind of overlap.
[[gnu::always_inline]] inline void check_arrays(const char* where, NamedArray from, NamedArray to,
                                                const char* length_name, i64 length) {
  constexpr i64 kMostElements = i64{1} << 60;  // Beyond any address space.
  check_at_least(where, length_name, length, 0);
  check_between(where, length_name, length, 0, kMostElements);
  if (length == 0) return;
  check_not_null(where, from.name, from.data);
  check_not_null(where, to.name, to.data);
  if (from.data == to.data && from.element_bytes == to.element_bytes) return;
  if (overlap(from.data, length * from.element_bytes, to.data, length * to.element_bytes)) {
    fail(where, ": ", to.name, " overlaps ", from.name,
         ", but must lie apart from it, or be the same array with elements of the same size");
  }
}

}  // namespace briskgemm
