// Emits the operations on integers and addresses that generator/loop_nest.h lists.
#pragma once

#include "kernel/x86/workspace.h"

namespace briskgemm::x86 {

class ScalarMath {
 public:
  explicit ScalarMath(Emitter& e) : e_(e) {}

  static Mem memory(const Gp& base, auto offset) { return ptr(base, offset); }
  static Mem field(const Gp& pointer, auto member) { return field_at(pointer, member); }
  static Mem in_args(int offset) { return ptr(kArgs, offset); }
  static Mem argument(auto member) { return at(member); }

  void set(auto to, auto from) { e_.mov(operand(to), operand(from)); }
  void add(auto to, auto amount) { e_.add(operand(to), operand(amount)); }
  void subtract(const Gp& to, const Gp& amount) { e_.sub(to, amount); }
  void multiply(const Gp& to, auto factor) { e_.imul(to, operand(factor)); }
  void set_product(const Gp& to, auto a, int k) { e_.imul(to, operand(a), k); }
  void shift_left(const Gp& to, int bits) { e_.shl(to, bits); }
  void shift_right(const Gp& to, int bits) { e_.shr(to, bits); }
  void keep_bits(const Gp& to, int mask) { e_.and_(to, mask); }
  void add_shifted(const Gp& to, const Gp& index, int bits) { e_.lea(to, ptr(to, index, bits)); }

  void jump_if_less(const Gp& a, auto b, const Label& target) {
    e_.cmp(a, operand(b));
    e_.jl(target);
  }

  void count_down(auto counter, const Label& again) {
    e_.sub(operand(counter), 1);
    e_.jnz(again);
  }

 private:
  static auto operand(auto value) {
    if constexpr (std::is_member_pointer_v<decltype(value)>) {
      return at(value);
    } else {
      return value;
    }
  }

  Emitter& e_;
};

}  // namespace briskgemm::x86
