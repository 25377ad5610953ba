// Checks the arguments of FBGEMM's packers, and describes them as plain structs.
#include "fbgemm/detail/arguments.h"

#include <bit>
#include <cmath>

#include "base/check.h"
#include "base/numbers.h"

namespace briskgemm::detail {
namespace {

// Compares bits, since a caller that flushes subnormals would see some valid scales as 0.
bool has_finite_reciprocal(float scale) {
  const u32 size = std::bit_cast<u32>(scale) & INT32_MAX;
  return size > std::bit_cast<u32>(0x1p-128F) && size < std::bit_cast<u32>(INFINITY);
}

}  // namespace

void check_groups(const char* where, int depth, int groups) {
  if (groups == 1) return;
  check_at_least(where, "groups", groups, 1);
  if (depth % groups != 0) {
    fail<std::runtime_error>(where, ": groups is ", groups, ", which does not divide K = ", depth);
  }
}

void refuse(const char* where, const char* problem) { fail(where, ": ", problem); }

void check_blocking(const char* where, const fbgemm::BlockingFactors& factors) {
  check_at_least(where, "the blocking factor MR", factors.MR, 1);
  check_at_least(where, "the blocking factor NR", factors.NR, 1);
  check_at_least(where, "the blocking factor NR_MIN", factors.NR_MIN, 1);
  check_at_least(where, "the blocking factor MCB", factors.MCB, 1);
  check_at_least(where, "the blocking factor KCB", factors.KCB, 1);
  check_at_least(where, "the blocking factor NCB", factors.NCB, 1);
  if (factors.ROW_INTERLEAVE != 2 && factors.ROW_INTERLEAVE != 4) {
    fail(where, ": the blocking factor ROW_INTERLEAVE is ", factors.ROW_INTERLEAVE,
         ", but must be 2 or 4");
  }
}

void check_output_size(const char* where, int given, i64 derived) {
  if (given == derived) return;
  fail(where, ": OUT_DIM has been set to ", given, ", but the other fields give ", derived);
}

void check_activations(const char* where, const Activations& a) {
  check_at_least(where, "nRow", a.rows, 0);
  check_at_least(where, "nCol", a.columns, 0);
  check_groups(where, a.columns, a.groups);
  const bool empty = a.rows == 0 || a.columns == 0;
  const int row_length = a.transposed ? a.rows : a.columns;
  check_at_least(where, "ld", a.ld, empty ? 0 : row_length);
  if (!empty) check_not_null(where, "smat", a.data);
  if (a.kind == Activations::Kind::kFloatsWithScale && !has_finite_reciprocal(a.scale)) {
    fail<std::runtime_error>(where, ": scale is ", a.scale,
                             ", but it and its reciprocal must be finite");
  }
}

Activations describe_patches(const ConvShape& conv, const u8* image, i32 zero_point) {
  constexpr const char* kWhere = "PackAWithIm2Col";
  check_between(kWhere, "a_zero_pt", zero_point, 0, 255);
  check_between(kWhere, "the size of a patch", i64{conv.depth()} * conv.groups, 0, kIntMax);
  if (conv.input_pixels() > 0 && conv.in_channels > 0) check_not_null(kWhere, "sdata", image);
  return {.kind = Activations::Kind::kPatches,
          .data = image,
          .rows = static_cast<int>(conv.output_pixels()),
          .columns = conv.depth() * conv.groups,
          .groups = conv.groups,
          .zero_point = zero_point};
}

}  // namespace briskgemm::detail
