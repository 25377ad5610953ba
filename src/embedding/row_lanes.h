// Reads and writes the rows of a table as vectors of floats, for *.simd.cc files.
#pragma once

#include "embedding/rows.h"
#include "simd/code_lanes.h"
#include "simd/few_bytes.h"

namespace briskgemm {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces): each build needs its own copy.

template <RowType kRowType, bool kHalfPair = true>
struct RowFormat {
  static constexpr RowType kType = kRowType;
  static constexpr int kBits = bits_per_value(kType);
  // The bytes of kLanes values.
  static constexpr i64 kStepBytes = value_bytes(kType, kLanes);
  static constexpr bool kPairIsHalf = kHalfPair;
  static constexpr i64 kPairBytes = kPairIsHalf ? 4 : 8;
  using Stored = Vector<u8, kStepBytes>;

  // Codes come without their scale and bias, and in an order that in_row_order() undoes.
  [[gnu::always_inline]] static Floats load_values(const u8* from) {
    return decode(load<Stored>(from));
  }

  // Reads the bytes of `count` values and no more.
  [[gnu::always_inline]] static Floats load_first_values(const u8* from, i64 count) {
    return decode(load_few<Stored>(from, value_bytes(kType, count)));
  }

  [[gnu::always_inline]] static Floats in_row_order(Floats values) {
    return in_code_order<kBits>(values);
  }

  // The scale and the bias of a row of codes.
  [[gnu::always_inline]] static SplatPair load_pair(const u8* from) {
    if (kPairIsHalf) return splat_two_halves(from);
    return {splat(load<float>(from)), splat(load<float>(from + 4))};
  }

 private:
  [[gnu::always_inline]] static Floats decode(Stored stored) {
    if constexpr (kType == RowType::kFloat32) {
      return as<Floats>(stored);
    } else if constexpr (kType == RowType::kFloat16) {
      return from_halves(as<Halves>(stored));
    } else if constexpr (kType == RowType::kBfloat16) {
      return as<Floats>(as<Vector<u32>>(widen<u16>(as<Halves>(stored))) << 16);
    } else {
      return codes_as_floats<kBits>(stored);
    }
  }
};

// Returns visit(format), with the RowFormat of a row of codes. Codes of 4 or 2 bits have an FP16
// pair.
template <class Visit>
[[gnu::always_inline]] inline auto with_code_format(const RowLayout& row, Visit visit) {
  if (row.type == RowType::kInt2) return visit(RowFormat<RowType::kInt2>());
  if (row.type == RowType::kInt4) return visit(RowFormat<RowType::kInt4>());
  if (row.pair_is_half) return visit(RowFormat<RowType::kInt8>());
  return visit(RowFormat<RowType::kInt8, false>());
}

// The same for any row.
template <class Visit>
[[gnu::always_inline]] inline auto with_format(const RowLayout& row, Visit visit) {
  if (row.type == RowType::kFloat32) return visit(RowFormat<RowType::kFloat32>());
  if (row.type == RowType::kFloat16) return visit(RowFormat<RowType::kFloat16>());
  if (row.type == RowType::kBfloat16) return visit(RowFormat<RowType::kBfloat16>());
  return with_code_format(row, visit);
}

// Writes `count` values from `column` on, in a row of one of the float types. BF16 rounds as FBGEMM
// does, with ties away from zero.
[[gnu::always_inline]] inline void store_values(RowType type, u8* row, i64 column, Floats values,
                                                i64 count) {
  if (type == RowType::kFloat32) return store_first(row + column * 4, values, count * 4);
  const Halves bits = type == RowType::kFloat16 ? to_halves(values) : to_bfloat16s(values, false);
  store_first(row + column * 2, bits, count * 2);
}

}  // namespace
}  // namespace briskgemm
