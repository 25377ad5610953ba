// asmjit's assembler, plus the loads and stores that take more than one instruction.
#pragma once

#include <asmjit/arm/a64assembler.h>

#include "kernel/aarch64/isa.h"
#include "kernel/generator/assembler.h"

namespace briskgemm::aarch64 {

using asmjit::Label;
using asmjit::a64::Gp;
using asmjit::a64::Mem;
using asmjit::a64::ptr;
using asmjit::a64::Vec;
namespace reg = asmjit::a64;

// The KernelArgs, which arrive in this register and stay there.
inline constexpr Gp kArgs = reg::x0;
// No pool hands these out. Any function of the Emitter or of ScalarMath may overwrite them.
inline constexpr Gp kScratch = reg::x16;
inline constexpr Gp kOtherScratch = reg::x17;

class Emitter : public generator::Assembler<reg::Assembler, Mem> {
 public:
  Emitter(asmjit::CodeHolder& code, KernelKey kernel_key);

  // Vectors are handed out from v31 down, as four lanes of 32 bits. So Registers::last_vector()
  // gives one of v0 to v15, the only ones whose 16-bit lanes can be factors.
  static Vec vector_register(int number) { return reg::v(31 - number).s4(); }
  static Gp general_register(int number) { return reg::x(number); }

  void zero(const Vec& value) { movi(value.d2(), 0); }
  void copy(const Vec& to, const Vec& from) { mov(to.b16(), from.b16()); }
  // Fills each lane with the 32 bits at `from`.
  void broadcast(const Vec& to, const Mem& from) { ld1r(to.s4(), in_register(from)); }

  // These touch exactly `bytes`, from 1 to 16. Loading clears the rest of `value`.
  void load_bytes(const Vec& value, const Mem& from, int bytes);
  void store_bytes(const Mem& to, const Vec& value, int bytes);

 private:
  // The same address as a register alone, which some instructions need.
  Mem in_register(const Mem& address);
  // The same address with either an index or an offset, since no instruction takes both.
  Mem encodable(const Mem& address);
};

using Registers = generator::Registers<Emitter, Gp, Vec>;

}  // namespace briskgemm::aarch64
