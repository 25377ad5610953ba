// asmjit's assembler, plus the operations whose spelling depends on the target. This is the only
// file that includes asmjit.
#pragma once

#include <asmjit/x86.h>
#include <array>
#include <bit>
#include <functional>
#include <vector>

#include "kernel/register_pool.h"
#include "kernel/x86/isa.h"

static_assert(ASMJIT_LIBRARY_VERSION >= 0x010900 && ASMJIT_LIBRARY_VERSION < 0x011200,
              "BriskGEMM needs asmjit 1.9 to 1.17");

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
class Emitter : public asmjit::x86::Assembler {
 public:
  Emitter(asmjit::CodeHolder& code, KernelKey kernel_key);

  const KernelKey key;
  const Isa isa;

  int vector_bytes() const { return isa.lanes * 4; }
  int free_vectors() const { return vector_pool_.free_count(); }
  // The narrowest register that is part of `value` and holds `bytes`.
  static Vec part(const Vec& value, int bytes);

  // A vector in the constant pool.
  using Lanes = std::array<u32, 16>;
  Mem constant(const Lanes& lanes);
  Mem constant(u32 each_lane);
  Mem constant(float each_lane) { return constant(std::bit_cast<u32>(each_lane)); }
  Label here();
  // For rare paths: runs `code` after the kernel's last instruction.
  void later(std::function<void()> code) { later_.push_back(std::move(code)); }
  // Emits those, and the constant pool.
  void finish();

  void zero(const Vec& value) { vxorps(value.xmm(), value.xmm(), value.xmm()); }
  // Moves the `bytes` (8, 16 or 32) at `offset` in `from` to the start of `to`.
  void extract(const Vec& to, const Vec& from, int offset, int bytes);
  // Replaces one half of the first 32 bytes of `value`, and clears any beyond those.
  void insert_half(const Vec& value, const Operand& from, int half);
  // These touch exactly `bytes`, without masks. Storing may change `value`.
  void load_bytes(const Vec& value, const Mem& from, int bytes);
  void store_bytes(const Mem& to, const Vec& value, int bytes);

  asmjit::Error _emit(asmjit::InstId id, const asmjit::Operand_& first,
                      const asmjit::Operand_& second, const asmjit::Operand_& third,
                      const asmjit::Operand_* others) override;

 private:
  friend class Registers;
  RegisterPool vector_pool_;
  RegisterPool general_pool_;

  // Without a handler, asmjit drops an instruction that it refuses and carries on.
  struct Thrower : asmjit::ErrorHandler {
    void handleError(asmjit::Error error, const char* message, BaseEmitter* origin) override;
  };
  Thrower thrower_;

  struct Constant {
    Lanes lanes;
    Label label;
  };
  std::vector<Constant> constants_;
  std::vector<std::function<void()>> later_;
};

// The only way to get a register. It is yours until this object's scope ends.
class Registers {
 public:
  explicit Registers(Emitter& e)
      : vector_bytes_(e.vector_bytes()), vectors_(e.vector_pool_), generals_(e.general_pool_) {}

  Vec vector() { return Emitter::part(reg::zmm(vectors_.claim()), vector_bytes_); }
  Gp general() { return reg::gpq(generals_.claim()); }
  Gp general(const Gp& wanted) { return reg::gpq(generals_.claim(static_cast<int>(wanted.id()))); }
  std::vector<Vec> vectors(int count);
  std::vector<Gp> generals(int count);

 private:
  int vector_bytes_;
  RegisterClaims vectors_;
  RegisterClaims generals_;
};

}  // namespace briskgemm::x86
