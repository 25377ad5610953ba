// Where the parts of a table's row lie. docs/embedding-bags.md draws the formats.
#pragma once

#include <utility>

#include "base/numbers.h"
#include "briskgemm/embedding_options.h"

namespace briskgemm {

// The functions that *.simd.cc files call are always inlined; see simd/vector.h.
[[gnu::always_inline]] constexpr int bits_per_value(RowType type) {
  constexpr u64 kBitsOfEachType = 0x02'04'08'10'10'20;
  return kBitsOfEachType >> (8 * std::to_underlying(type)) & 0xff;
}

// Whether a row holds integer codes, which stand for scale * code + bias.
[[gnu::always_inline]] constexpr bool has_codes(RowType type) { return bits_per_value(type) <= 8; }

// The bytes that `count` values fill, the last of them perhaps in part.
[[gnu::always_inline]] constexpr i64 value_bytes(RowType type, i64 count) {
  return ceil_div(count * bits_per_value(type), 8);
}

// A row of codes also holds a pair: its scale, then its bias.
struct PairFormat {
  bool is_half;  // Else floats.
  bool is_first;
};

// What FBGEMM's quantizers write.
constexpr PairFormat usual_pair(RowType type) {
  return {.is_half = type != RowType::kInt8, .is_first = false};
}

// No row is longer, so sizes in bits never overflow.
inline constexpr i64 kMostRowValues = i64{1} << 48;

struct RowLayout {
  RowType type;
  bool pair_is_half;
  i64 dim;
  i64 values_offset;
  i64 pair_offset;
  i64 bytes;
};

constexpr RowLayout row_layout(RowType type, i64 dim, PairFormat pair) {
  const i64 values = value_bytes(type, dim);
  const i64 pair_bytes = !has_codes(type) ? 0 : pair.is_half ? 4 : 8;
  return {.type = type,
          .pair_is_half = pair.is_half,
          .dim = dim,
          .values_offset = pair.is_first ? pair_bytes : 0,
          .pair_offset = pair.is_first ? 0 : values,
          .bytes = values + pair_bytes};
}

}  // namespace briskgemm
