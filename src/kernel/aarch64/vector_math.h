// Emits the operations on vectors that generator/epilogue.h lists. Each claims up to two registers
// while it is emitted.
#pragma once

#include "kernel/aarch64/emitter.h"
#include "kernel/generator/tile.h"

namespace briskgemm::aarch64 {

class VectorMath {
 public:
  using Value = Vec;

  explicit VectorMath(Emitter& e) : e_(e) {}

  void set(Vec to, float k) { e_.ldr(to.q(), e_.constant(k)); }
  void abs(Vec to, Vec a) { e_.fabs(to, a); }
  void add(Vec to, Vec a, auto b) { emit(reg::Inst::kIdFadd_v, to, a, b); }
  void multiply(Vec to, Vec a, auto b) { emit(reg::Inst::kIdFmul_v, to, a, b); }
  void divide(Vec to, Vec a, auto b) { emit(reg::Inst::kIdFdiv_v, to, a, b); }
  void add_product(Vec to, Vec a, auto b) { emit(reg::Inst::kIdFmla_v, to, a, b); }
  void subtract_product(Vec to, Vec a, auto b) { emit(reg::Inst::kIdFmls_v, to, a, b); }
  void bits_to_exponent(Vec to) { e_.shl(to, to, 23); }

  void multiply_then_add(Vec to, Vec a, auto b) {
    Registers registers(e_);
    const Vec sum = registers.vector();
    set(sum, b);
    e_.fmla(sum, to, a);
    copy(to, sum);
  }

  // These compare and select. Arm's fmin and fmax would give another operand than x86 does, for a
  // NaN and for zeros of unlike signs.
  void min(Vec to, Vec a, auto b) {
    Registers registers(e_);
    const Vec other = in_register(registers, b);
    select_if_greater(to, other, a, a, other);
  }
  void max(Vec to, Vec a, auto b) {
    Registers registers(e_);
    const Vec other = in_register(registers, b);
    select_if_greater(to, a, other, a, other);
  }

  void zero(Vec to) { e_.zero(to); }
  void copy(Vec to, Vec a) { e_.copy(to, a); }
  void broadcast(Vec to, Mem from) { e_.broadcast(to, from); }
  Vec load_factor(Vec to, Mem from) {
    e_.ldr(to.s(), from);
    return to.s(0);
  }

  void add_integers(Vec to, Vec a, Vec b) { e_.add(to, a, b); }
  void subtract_integers(Vec to, Vec a, Vec b) { e_.sub(to, a, b); }
  void multiply_integers(Vec to, Vec a, Vec b) {
    if (a.hasElementIndex()) std::swap(a, b);  // Only the last operand may be a single lane.
    e_.mul(to, a, b);
  }
  void convert_to_floats(Vec to) { e_.scvtf(to, to); }
  void widen_bytes(Vec to, bool is_signed) {
    e_.emit(is_signed ? reg::Inst::kIdSxtl_v : reg::Inst::kIdUxtl_v, to.h8(), to.b8());
    e_.sxtl(to, to.h4());
  }

  void load_columns(Vec to, Mem from, int vector, int element_bytes) {
    e_.load_bytes(to, from, columns_in(vector) * element_bytes);
  }
  void store_columns(Mem to, Vec value, int vector) {
    e_.store_bytes(to, value, columns_in(vector) * 4);
  }

 private:
  void set(Vec to, Vec a) { copy(to, a); }

  static Vec in_register(Registers& /*registers*/, Vec value) { return value; }
  Vec in_register(Registers& registers, float k) {
    const Vec value = registers.vector();
    set(value, k);
    return value;
  }

  void emit(asmjit::InstId instruction, Vec to, Vec a, auto b) {
    Registers registers(e_);
    e_.emit(instruction, to, a, in_register(registers, b));
  }

  // to = left > right ? a : b.
  void select_if_greater(Vec to, Vec left, Vec right, Vec a, Vec b) {
    Registers registers(e_);
    const Vec mask = registers.vector();
    e_.fcmgt(mask, left, right);
    if (to == a) {
      e_.bif(to.b16(), b.b16(), mask.b16());
      return;
    }
    if (to != b) copy(to, b);
    e_.bit(to.b16(), a.b16(), mask.b16());
  }

  int columns_in(int vector) const {
    return generator::columns_in_vector(e_.key.tile, kLanes, vector);
  }

  Emitter& e_;
};

}  // namespace briskgemm::aarch64
