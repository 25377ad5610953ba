// Emits the operations of ActivationSteps.
#pragma once

#include "kernel/x86/emitter.h"

namespace briskgemm::x86 {

class VectorMath {
 public:
  using Value = Vec;

  VectorMath(Emitter& e, const Mem& slope) : e_(e), slope_(slope) {}

  void set(Vec to, float k) { e_.vmovups(to, e_.constant(k)); }
  void set_slope(Vec to) { e_.vbroadcastss(to, slope_); }
  void abs(Vec to, Vec a) { e_.vandps(to, a, e_.constant(u32{0x7fffffff})); }
  void add(Vec to, Vec a, auto b) { e_.vaddps(to, a, operand(b)); }
  void multiply(Vec to, Vec a, auto b) { e_.vmulps(to, a, operand(b)); }
  void divide(Vec to, Vec a, auto b) { e_.vdivps(to, a, operand(b)); }
  void min(Vec to, Vec a, auto b) { e_.vminps(to, a, operand(b)); }
  void max(Vec to, Vec a, auto b) { e_.vmaxps(to, a, operand(b)); }
  void add_product(Vec to, Vec a, auto b) { e_.vfmadd231ps(to, a, operand(b)); }
  void subtract_product(Vec to, Vec a, auto b) { e_.vfnmadd231ps(to, a, operand(b)); }
  void multiply_then_add(Vec to, Vec a, auto b) { e_.vfmadd213ps(to, a, operand(b)); }
  void bits_to_exponent(Vec to) { e_.vpslld(to, to, 23); }

 private:
  static Vec operand(Vec value) { return value; }
  Mem operand(float constant) { return e_.constant(constant); }

  Emitter& e_;
  Mem slope_;
};

}  // namespace briskgemm::x86
