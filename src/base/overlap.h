// Tells whether two arrays share memory, so that a call can refuse to overwrite its own input.
#pragma once

#include "base/numbers.h"

namespace briskgemm {

inline bool overlap(const void* a, i64 a_bytes, const void* b, i64 b_bytes) {
  const i64 from_a_to_b = address_difference(b, a);
  return from_a_to_b < a_bytes && from_a_to_b > -b_bytes && a_bytes > 0 && b_bytes > 0;
}

// The memory of a matrix. With more than one row, the stride is at least a row.
struct MatrixBytes {
  const void* start;
  i64 count;
  i64 row_bytes;
  i64 stride_bytes;

  i64 span_bytes() const {
    return count == 0 || row_bytes == 0 ? 0 : (count - 1) * stride_bytes + row_bytes;
  }
};

template <class T>
MatrixBytes matrix_bytes(const T* start, i64 rows, i64 columns, i64 ld) {
  constexpr i64 kSize = sizeof(T);
  return {.start = start, .count = rows, .row_bytes = columns * kSize, .stride_bytes = ld * kSize};
}

// One matrix may lie in the gaps of the other, as two blocks of a larger matrix do.
inline bool overlap(const MatrixBytes& a, const MatrixBytes& b) {
  if (!overlap(a.start, a.span_bytes(), b.start, b.span_bytes())) return false;
  i64 a_row = 0;
  i64 b_row = 0;
  while (a_row < a.count && b_row < b.count) {
    const i64 from_a_to_b =
        address_difference(b.start, a.start) + b_row * b.stride_bytes - a_row * a.stride_bytes;
    if (from_a_to_b >= a.row_bytes) {
      ++a_row;
    } else if (from_a_to_b <= -b.row_bytes) {
      ++b_row;
    } else {
      return true;
    }
  }
  return false;
}

}  // namespace briskgemm
