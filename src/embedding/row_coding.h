// Quantizes rows of floats to rows of codes, and back, with the formulas of docs/embedding-bags.md.
// Rows follow each other without gaps.
#pragma once

#include "base/numbers.h"
#include "briskgemm/detail/half.h"
#include "embedding/rows.h"

namespace briskgemm {

struct FloatRows {
  RowType type;  // kFloat32 or kFloat16.
  const u8* values;
  i64 count;
  // Null, or the least and the greatest value that each row's codes are to stand for, as `type`.
  const u8* bounds = nullptr;
};

// `layout` has codes, and its pair last. Throws std::invalid_argument before it writes anything if
// a row's scale or bias would not be finite.
void encode_rows(const char* where, const FloatRows& rows, const RowLayout& layout, u8* output);

// The codes of `layout` fill whole bytes, and `output_type` is one of the float types.
void decode_rows(const RowLayout& layout, const u8* rows, i64 count, RowType output_type,
                 u8* output);

// -0 is less than +0, and a NaN becomes one of the two bounds.
struct ValueRange {
  float least;
  float greatest;
};

struct RowCodingOps {
  // A NaN if there is one.
  float (*greatest_magnitude)(RowType type, const u8* values, i64 count);
  // Needs count >= 1.
  ValueRange (*range)(RowType type, const u8* values, i64 count);
  // Whether a row with this range gets a finite scale and bias.
  bool (*can_encode)(const RowLayout& layout, ValueRange range);
  void (*encode)(const FloatRows& rows, const RowLayout& layout, u8* output);
  void (*decode)(const RowLayout& layout, const u8* rows, i64 count, RowType output_type,
                 u8* output);

  static const RowCodingOps kBaseline, kAvx2, kAvx512;
};

// The bounds that are given for a row.
[[gnu::always_inline]] inline ValueRange given_range(const FloatRows& rows, i64 row) {
  if (rows.type == RowType::kFloat32) {
    const auto* bounds = reinterpret_cast<const float*>(rows.bounds) + 2 * row;
    return {bounds[0], bounds[1]};
  }
  const auto* bounds = reinterpret_cast<const u16*>(rows.bounds) + 2 * row;
  return {detail::from_half(bounds[0]), detail::from_half(bounds[1])};
}

}  // namespace briskgemm
