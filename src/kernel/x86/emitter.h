// asmjit's assembler, plus the operations whose spelling depends on the target.
#pragma once

#include <asmjit/x86.h>
#include <deque>

#include "kernel/generator/assembler.h"
#include "kernel/x86/isa.h"

namespace briskgemm::x86 {

using asmjit::Label;
using asmjit::Operand;
using asmjit::x86::Gp;
using asmjit::x86::KReg;
using asmjit::x86::Mem;
using asmjit::x86::ptr;
using asmjit::x86::Vec;
namespace reg = asmjit::x86;

// The KernelArgs, which arrive in this register and stay there.
inline constexpr Gp kArgs = reg::rdi;

// asmjit silently miscompiles VEX-only mnemonics with registers 16 to 31. So moves and logic use
// the float spellings (vmovups, vxorps), which have both encodings, and the Emitter refuses the
// rest.
class Emitter : public generator::Assembler<asmjit::x86::Assembler, Mem> {
 public:
  Emitter(asmjit::CodeHolder& code, KernelKey kernel_key);

  const Isa isa;

  Vec vector_register(int number) const { return part(reg::zmm(number), vector_bytes()); }
  static Gp general_register(int number) { return reg::gpq(number); }
  // The narrowest register that is part of `value` and holds `bytes`.
  static Vec part(const Vec& value, int bytes);

  void zero(const Vec& value) { vxorps(value.xmm(), value.xmm(), value.xmm()); }
  // Moves the `bytes` (8, 16 or 32) at `offset` in `from` to the start of `to`.
  void extract(const Vec& to, const Vec& from, int offset, int bytes);
  // Replaces one half of the first 32 bytes of `value`, and clears any beyond those.
  void insert_half(const Vec& value, const Operand& from, int half);
  // These touch exactly `bytes`, without masks. Storing may change `value`.
  void load_bytes(const Vec& value, const Mem& from, int bytes);
  void store_bytes(const Mem& to, const Vec& value, int bytes);

  // Holds back the instructions that `code` emits, so that others can come between them. They have
  // no label, mask or prefix.
  void hold_back(const std::function<void()>& code);
  int held_back() const { return static_cast<int>(held_back_.size()); }
  // Emits the first `count` of those that are left.
  void release(int count);

  asmjit::Error _emit(asmjit::InstId id, const asmjit::Operand_& first,
                      const asmjit::Operand_& second, const asmjit::Operand_& third,
                      const asmjit::Operand_* others) override;

 private:
  struct Instruction {
    asmjit::InstId id;
    std::array<Operand, 4> operands;
  };
  std::deque<Instruction> held_back_;
  bool is_holding_back_ = false;
};

using Registers = generator::Registers<Emitter, Gp, Vec>;

}  // namespace briskgemm::x86
