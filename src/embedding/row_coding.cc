#include "embedding/row_coding.h"

#include <cmath>

#include "base/check.h"
#include "kernel/target.h"
#include "simd/float_environment.h"

namespace briskgemm {
namespace {

void check_rows(const char* where, const RowCodingOps& ops, const FloatRows& rows,
                const RowLayout& layout) {
  // No row of such values has a scale or a bias that overflows.
  const auto is_safe = [&](float value) {
    return std::abs(value) <= (layout.pair_is_half ? 65504 : 1e38F);
  };
  const bool has_bounds = rows.bounds != nullptr;
  // One sweep over all values nearly always settles it.
  if (!has_bounds &&
      is_safe(ops.greatest_magnitude(rows.type, rows.values, rows.count * layout.dim)))
    return;

  const i64 row_bytes = value_bytes(rows.type, layout.dim);
  for (i64 row = 0; row < rows.count; ++row) {
    const ValueRange range = has_bounds
                                 ? given_range(rows, row)
                                 : ops.range(rows.type, rows.values + row * row_bytes, layout.dim);
    if (range.least > range.greatest) {
      fail(where, ": the bounds of row ", row, " are ", range.least, " and ", range.greatest,
           ", but the least must come first");
    }
    if (is_safe(range.least) && is_safe(range.greatest)) continue;
    if (!ops.can_encode(layout, range)) {
      fail(where, ": row ", row, " ranges from ", range.least, " to ", range.greatest,
           ", so its scale or bias would not be a finite ", layout.pair_is_half ? "FP16" : "float");
    }
  }
}

}  // namespace

void encode_rows(const char* where, const FloatRows& rows, const RowLayout& layout, u8* output) {
  if (rows.count == 0 || layout.dim == 0) return;
  const DefaultFloatEnvironment environment;
  const auto& ops = simd_ops<RowCodingOps>();
  check_rows(where, ops, rows, layout);
  ops.encode(rows, layout, output);
}

void decode_rows(const RowLayout& layout, const u8* rows, i64 count, RowType output_type,
                 u8* output) {
  if (layout.dim == 0) return;
  const DefaultFloatEnvironment environment;
  simd_ops<RowCodingOps>().decode(layout, rows, count, output_type, output);
}

}  // namespace briskgemm
