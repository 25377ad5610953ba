// Spreads the outliers of a row over its neighbours, so that one scale suits the whole row.
//
// The rotation is an orthogonal matrix that depends only on the row's length. So if the rows of A
// and the columns of B are both rotated, their product is unchanged. Saved layers hold rotated
// weights, so the matrix can never change, and every CPU gives the same bits.
#pragma once

#include "base/numbers.h"

namespace briskgemm {

// A row of up to this many values is left as it is: one scale for so few is fine enough.
inline constexpr i64 kMostUnrotated = 32;

struct RotationOps {
  struct Rows {
    const float* from;
    i64 from_stride;  // In floats, as is the next.
    float* to;
    i64 to_stride;
    i64 rows;
    i64 count;  // In each row.
  };

  // `to` may be `from`. No value on the way is over 512 times as large as the largest in `from`.
  void (*rotate)(const float* from, float* to, i64 count);
  // The same for several rows, which is faster.
  void (*rotate_rows)(const Rows& rows);
  // The inverse, to within rounding.
  void (*rotate_back)(float* values, i64 count);

  static const RotationOps kBaseline, kAvx2, kAvx512;
};

}  // namespace briskgemm
