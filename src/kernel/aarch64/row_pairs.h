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

// From two steps of a vector's weights, calls use(those of columns 0 and 1, 0), and then
// use(those of columns 2 and 3, 1).
template <class Use>
void each_two_columns(Emitter& e, const Vec& first_step, const Vec& second_step, Use use) {
  Registers registers(e);
  const Vec weights = registers.vector();
  e.zip1(weights, first_step, second_step);
  use(weights, 0);
  e.zip2(weights, first_step, second_step);
  use(weights, 1);
}

// a[i] holds two steps of row 2 * i, and then those of the next row. `weights` and `half` come from
// each_two_columns(). Block weights must have become signed.
inline void emit_pair_products(Emitter& e, const Sums& sums, int vector, int half,
                               const std::vector<Vec>& a, const Vec& weights) {
  for (int pair = 0; pair < std::ssize(a); ++pair) {
    e.emit(has_blocks(e.key.access.dot) ? reg::Inst::kIdSmmla_v : reg::Inst::kIdUsmmla_v,
           sums(2 * pair + half, vector), a[pair].b16(), weights.b16());
  }
}

// Between that layout and the one in which each row has its own sums, either way.
inline void emit_swap_pair_layout(Emitter& e, const Sums& sums) {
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
