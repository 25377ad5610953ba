// Emits the instructions that multiply two vectors and add the products to a sum.
#pragma once

#include <optional>

#include "kernel/x86/emitter.h"

namespace briskgemm::x86 {

class Multiplier {
 public:
  // Claims a register for products, if the kernel's dot needs one.
  explicit Multiplier(Emitter& e);

  // Keeps a constant in a register, if the dot needs it and one is still free.
  void use_a_free_register();

  // As the kernel's dot does it. A widening dot takes halves from pick_half(). A burst leaves its
  // sums in 16 bits, and its first step overwrites them.
  void add(const Vec& sum, const Vec& a, const Operand& b, bool starts_burst = false);

  // Adds four products to each 32-bit lane. Without VNNI, each pair of them must fit 16 bits.
  void add_bytes(const Vec& sum, const Vec& unsigned_bytes, const Operand& signed_bytes);

  // The same for the two halves of a step of AFormat::kFolded.
  void add_folded(const Vec& sum, const Vec& distances, const Vec& flips, const Mem& weights);

  // Adds two products to each 16-bit lane, or overwrites it with them.
  void add_pairs(const Vec& sum, const Vec& unsigned_bytes, const Operand& signed_bytes,
                 bool overwrites);

  // Adds two products of 16-bit numbers to each 32-bit lane.
  void add_words(const Vec& sum, const Vec& a, const Operand& b);

  // Adds each two 16-bit lanes into one of 32 bits.
  void widen_pairs(const Vec& pairs);

  // Widens the even bytes of A, or the odd ones.
  void pick_half(const Vec& to, const Vec& a, int half);

 private:
  Emitter& e_;
  Registers registers_;
  std::optional<Vec> product_;
  std::optional<Vec> ones_;
};

}  // namespace briskgemm::x86
