// Emits the operations on integers and addresses that generator/loop_nest.h lists.
#pragma once

#include "kernel/aarch64/emitter.h"
#include "kernel/generator/workspace.h"

namespace briskgemm::aarch64 {

using generator::Workspace;

// A field of the struct that `pointer` points to.
template <class Struct, class Field>
Mem field_at(const Gp& pointer, Field Struct::* field) {
  return ptr(pointer, generator::offset_of(field));
}

template <class Struct, class Field>
Mem at(Field Struct::* field) {
  return ptr(kArgs, generator::offset_in_args(field));
}

// Place `index` of Workspace::vectors.
inline Mem spare_vector(int index) {
  return ptr(kArgs, generator::spare_vector_offset(index, kVectorBytes));
}

class ScalarMath {
 public:
  explicit ScalarMath(Emitter& e) : e_(e) {}

  static Mem memory(const Gp& base, auto offset) { return ptr(base, offset); }
  static Mem field(const Gp& pointer, auto member) { return field_at(pointer, member); }
  static Mem in_args(int offset) { return ptr(kArgs, offset); }
  static Mem argument(auto member) { return at(member); }

  void set(const Gp& to, const Gp& from) { e_.mov(to, from); }
  void set(const Gp& to, int k) { e_.mov(to, k); }
  void set(const Gp& to, const Mem& from) { e_.ldr(to, from); }
  template <class Struct, class Field>
  void set(const Gp& to, Field Struct::* from) {
    e_.ldr(to, at(from));
  }
  template <class Field>
  void set(Field Workspace::* to, auto from) {
    e_.str(in_register(from), at(to));
  }

  void add(const Gp& to, int k) { e_.add(to, to, k); }
  void add(const Gp& to, auto amount) { e_.add(to, to, in_register(amount)); }
  template <class Field>
  void add(Field Workspace::* to, auto amount) {
    set(kOtherScratch, to);
    add(kOtherScratch, amount);
    set(to, kOtherScratch);
  }

  void subtract(const Gp& to, const Gp& amount) { e_.sub(to, to, amount); }
  void multiply(const Gp& to, auto factor) { e_.mul(to, to, in_register(factor)); }
  void set_product(const Gp& to, auto a, int k) {
    set(kOtherScratch, k);
    e_.mul(to, in_register(a), kOtherScratch);
  }

  void shift_left(const Gp& to, int bits) { e_.lsl(to, to, bits); }
  void shift_right(const Gp& to, int bits) { e_.lsr(to, to, bits); }
  void keep_bits(const Gp& to, int mask) { e_.and_(to, to, mask); }
  void add_shifted(const Gp& to, const Gp& index, int bits) {
    e_.add(to, to, index, reg::lsl(bits));
  }

  void compare(const Gp& a, auto b) { e_.cmp(a, in_register(b)); }

  void jump_if_less(const Gp& a, auto b, const Label& target) {
    compare(a, b);
    e_.b_lt(target);
  }

  void count_down(i64 Workspace::* counter, const Label& again) {
    set(kScratch, counter);
    e_.subs(kScratch, kScratch, 1);
    set(counter, kScratch);
    e_.b_ne(again);
  }

 private:
  static Gp in_register(const Gp& value) { return value; }
  Gp in_register(auto value) {
    set(kScratch, value);
    return kScratch;
  }

  Emitter& e_;
};

}  // namespace briskgemm::aarch64
