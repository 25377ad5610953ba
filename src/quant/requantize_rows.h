// Rounds int32 sums to bytes, in a matrix whose rows are the output channels:
//
//     x = sum - a_zero_point * row_sums[i] - column_sums[j] * weight_zero_points[i], exactly
//     byte = clamp(zero_point + rne((float(x) + bias[i] / scales[i]) * (scales[i] / c_scale)))
#pragma once

#include "base/numbers.h"

namespace briskgemm {

// With zero points up to this size, x is exact in a double.
inline constexpr i32 kLargestRowZeroPoint = 1 << 20;

// The arrays start at the first row and column of the block.
struct RowChannels {
  i64 rows;
  i64 columns;
  bool per_row;  // Else `scales` and `weight_zero_points` have one entry.
  const float* scales;
  float c_scale;
  const float* bias;  // May be null.
  i32 a_zero_point;
  const i32* row_sums;  // May be null if a_zero_point is 0.
  const i32* weight_zero_points;
  i32 largest_weight_zero_point;  // In magnitude.
  const i32* column_sums;         // Null leaves out their term.
  i32 zero_point;
  i32 lowest;  // The least byte.
};

// What find_factors() works out for each row.
struct RowFactors {
  // `storage` has bytes(rows).
  RowFactors(void* storage, i64 rows)
      : bias_steps(static_cast<float*>(storage)),
        multipliers(bias_steps + padded(rows)),
        offsets(reinterpret_cast<u32*>(multipliers + padded(rows))) {}

  static i64 bytes(i64 rows) { return 3 * 4 * padded(rows); }
  // The arrays are written in whole vectors.
  static i64 padded(i64 rows) { return round_up(rows, 16); }

  float* bias_steps;
  float* multipliers;
  u32* offsets;  // a_zero_point * row_sums[i], modulo 2^32.
  bool are_finite = false;
  bool offsets_are_small = false;
};

struct RequantizeRowsOps {
  void (*find_factors)(const RowChannels& channels, RowFactors& factors);
  void (*requantize)(const RowChannels& channels, const RowFactors& factors, const i32* sums,
                     i64 ld_sums, u8* bytes, i64 ld_bytes);

  static const RequantizeRowsOps kBaseline, kAvx2, kAvx512;
};

}  // namespace briskgemm
