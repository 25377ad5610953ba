// Emits i8mm's matrix product, which multiplies two steps of two rows by those of two columns. That
// is twice the work of a dot product, in the same time.
//
// While a pair of rows is multiplied, the sums of its first row hold columns 0 and 1 of both rows,
// and those of its second row hold columns 2 and 3.
#pragma once

#include "kernel/aarch64/arch.h"

namespace briskgemm::aarch64 {

// The pairs among a tile's rows. Fewer than two would not repay interleaving the weights.
constexpr int row_pairs(AccessKey access, int rows) {
  const bool can = method_of(access) == Method::kMixedDot && access.reading == Reading::kShared;
  return can && rows >= 4 ? rows / 2 : 0;
}

// a[i] holds two steps of row 2 * i, and then those of the next row. The last two arguments are
// those steps of the weights. Block weights must have become signed.
inline void emit_pair_products(Emitter& e, const Sums& sums, int vector, const std::vector<Vec>& a,
                               const Vec& first_step, const Vec& second_step) {
  Registers registers(e);
  const Vec two_columns = registers.vector();
  for (int half = 0; half < 2; ++half) {
    e.emit(half == 0 ? reg::Inst::kIdZip1_v : reg::Inst::kIdZip2_v, two_columns, first_step,
           second_step);
    for (int pair = 0; pair < std::ssize(a); ++pair) {
      e.emit(has_blocks(e.key.access.dot) ? reg::Inst::kIdSmmla_v : reg::Inst::kIdUsmmla_v,
             sums(2 * pair + half, vector), a[pair].b16(), two_columns.b16());
    }
  }
}

// Gives each row its own sums again.
inline void emit_part_pairs(Emitter& e, const Sums& sums) {
  Registers registers(e);
  const Vec first_row = registers.vector();
  for (int row = 0; row + 1 < sums.rows; row += 2) {
    for (int vector = 0; vector < sums.vectors; ++vector) {
      const Vec left = sums(row, vector).d2();
      const Vec right = sums(row + 1, vector).d2();
      e.zip1(first_row.d2(), left, right);
      e.zip2(right, left, right);
      e.copy(left, first_row);
    }
  }
}

}  // namespace briskgemm::aarch64
