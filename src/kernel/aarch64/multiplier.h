// Emits the instructions that multiply two vectors and add the products to a sum.
#pragma once

#include "kernel/aarch64/arch.h"

namespace briskgemm::aarch64 {

// Sixteen bytes of A or of B. They are loaded into `first`, and then prepared in place.
struct Operand {
  Vec first;
  Vec second;  // Only Method::kWidening has it.
};

class Multiplier {
 public:
  // Claims registers for the constants that the kernel's method needs.
  explicit Multiplier(Emitter& e);

  Operand claim_operand(Registers& registers) const;
  // For prepare_steps(), whose registers must be among the low ones.
  std::vector<Operand> claim_steps(Registers& registers, int count) const;

  // For one step of four columns.
  void prepare_weights(const Operand& weights);

  // For up to four steps of a row of A. add() multiplies all four columns by one of those.
  void prepare_steps(const Operand& a);
  void add(const Vec& sum, const Operand& weights, const Operand& a, int step);

  // For a step of A for each column. add_lanes() multiplies each column by its own.
  void prepare_lanes(const Operand& a);
  void add_lanes(const Vec& sum, const Operand& weights, const Operand& a);

  // Adds to each lane its bytes of `a`, which is not prepared yet, where `mask` has a 1.
  void add_bytes(const Vec& sum, const Operand& a, const Vec& mask);

  // Flips the top bits, which turns unsigned bytes a into signed a - 128 and back. Where flips_a(),
  // the caller must do so before it prepares A.
  void flip(const Vec& bytes);
  // Where flips_a(): adds what flipping A adds to a sum.
  void add_excess(const Vec& excess, const Vec& weights);

 private:
  void widen(const Operand& operand, bool is_signed);
  void sort_by_depth(const Vec& columns);

  Emitter& e_;
  const Method method_;
  const bool has_blocks_;  // Then it is A that is signed, and not the weights.
  Registers registers_;
  Vec top_bits_;
  Vec by_depth_;
};

// The excess of a block's columns waits in the workspace from its first tile to its last.
void emit_keep_excess(Emitter& e, const Sums& excess);
void emit_subtract_excess(Emitter& e, const Sums& sums);

}  // namespace briskgemm::aarch64
