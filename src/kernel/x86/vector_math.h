// Emits the operations on vectors that generator/epilogue.h lists.
#pragma once

#include "kernel/x86/tile.h"

namespace briskgemm::x86 {

class VectorMath {
 public:
  using Value = Vec;

  explicit VectorMath(Emitter& e) : e_(e) {}

  void set(Vec to, float k) { e_.vmovups(to, e_.constant(k)); }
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

  void zero(Vec to) { e_.zero(to); }
  void copy(Vec to, Vec a) { e_.vmovaps(to, a); }
  void broadcast(Vec to, Mem from) { e_.vbroadcastss(to, from); }
  Vec load_factor(Vec to, Mem from) {
    broadcast(to, from);
    return to;
  }

  void add_integers(Vec to, Vec a, Vec b) { e_.vpaddd(to, a, b); }
  void subtract_integers(Vec to, Vec a, Vec b) { e_.vpsubd(to, a, b); }
  void multiply_integers(Vec to, Vec a, Vec b) { e_.vpmulld(to, a, b); }
  void convert_to_floats(Vec to) { e_.vcvtdq2ps(to, to); }
  void widen_bytes(Vec to, bool is_signed) {
    e_.emit(is_signed ? reg::Inst::kIdVpmovsxbd : reg::Inst::kIdVpmovzxbd, to, to.xmm());
  }

  // These stay within the launch's columns with a mask, or with a few narrow moves.
  void load_columns(Vec to, Mem from, int vector, int element_bytes) {
    if (!is_masked(e_, vector)) {
      e_.load_bytes(to, from, columns_in_vector(e_, vector) * element_bytes);
    } else if (element_bytes == 1) {
      e_.k(kLastVectorMask).z().vmovdqu8(to.xmm(), from);
    } else {
      e_.k(kLastVectorMask).z().vmovups(to, from);
    }
  }

  void store_columns(Mem to, Vec value, int vector) {
    if (is_masked(e_, vector)) {
      e_.k(kLastVectorMask).vmovups(to, value);
    } else {
      e_.store_bytes(to, value, columns_in_vector(e_, vector) * 4);
    }
  }

 private:
  static Vec operand(Vec value) { return value; }
  Mem operand(float constant) { return e_.constant(constant); }

  Emitter& e_;
};

}  // namespace briskgemm::x86
