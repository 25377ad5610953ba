// asmjit's assembler for one architecture, with what every generator adds to it.
//
// This folder holds all that the generators share. Most of it is templates over an `Arch`, a struct
// with these types of a back end: Emitter, Registers, ScalarMath, VectorMath, and asmjit's Gp, Vec
// and Mem. loop_nest.h and epilogue.h list the operations that they ask of the two kinds of math.
#pragma once

#include <asmjit/core.h>
#include <array>
#include <bit>
#include <functional>
#include <new>
#include <vector>

#include "base/check.h"
#include "kernel/generator/register_pool.h"
#include "kernel/key.h"

static_assert(ASMJIT_LIBRARY_VERSION >= 0x010900 && ASMJIT_LIBRARY_VERSION < 0x011200,
              "BriskGEMM needs asmjit 1.9 to 1.17");

namespace briskgemm::generator {

using asmjit::Label;

template <class AsmjitAssembler, class Mem>
class Assembler : public AsmjitAssembler {
 public:
  // The last two have a bit for each register that a kernel may use.
  Assembler(asmjit::CodeHolder& code, KernelKey kernel_key, int vector_lanes, u32 vectors,
            u32 generals)
      : key(kernel_key), lanes(vector_lanes), vector_pool(vectors), general_pool(generals) {
    if (code.attach(this) != asmjit::kErrorOk) throw std::bad_alloc();
    this->setErrorHandler(&thrower_);
    this->addDiagnosticOptions(asmjit::DiagnosticOptions::kValidateAssembler);
  }

  const KernelKey key;
  const int lanes;  // 32-bit lanes in a vector.
  RegisterPool vector_pool;
  RegisterPool general_pool;

  int vector_bytes() const { return lanes * 4; }
  int free_vectors() const { return vector_pool.free_count(); }

  // A vector in the constant pool.
  using Lanes = std::array<u32, 16>;
  Mem constant(const Lanes& values) {
    for (const Constant& known : constants_) {
      if (known.values == values) return Mem(known.label, 0);
    }
    constants_.push_back({values, this->newLabel()});
    return Mem(constants_.back().label, 0);
  }
  Mem constant(u32 each_lane) {
    Lanes values;
    values.fill(each_lane);
    return constant(values);
  }
  Mem constant(float each_lane) { return constant(std::bit_cast<u32>(each_lane)); }

  Label here() {
    const Label label = this->newLabel();
    this->bind(label);
    return label;
  }

  // For rare paths: runs `code` after the kernel's last instruction.
  void later(std::function<void()> code) { later_.push_back(std::move(code)); }

  // Emits those, and the constant pool.
  void finish() {
    for (const auto& code : later_) code();
    this->align(asmjit::AlignMode::kData, 64);
    for (const Constant& known : constants_) {
      this->bind(known.label);
      this->embed(known.values.data(), vector_bytes());
    }
  }

 private:
  // Without a handler, asmjit drops an instruction that it refuses and carries on.
  struct Thrower : asmjit::ErrorHandler {
    void handleError(asmjit::Error error, const char* message,
                     asmjit::BaseEmitter* /*origin*/) override {
      if (error == asmjit::kErrorOutOfMemory) throw std::bad_alloc();
      fail<std::logic_error>("BriskGEMM could not generate a kernel: ", message);
    }
  };
  Thrower thrower_;

  struct Constant {
    Lanes values;
    Label label;
  };
  std::vector<Constant> constants_;
  std::vector<std::function<void()>> later_;
};

// The only way to get a register. It is yours until this object's scope ends.
template <class Emitter, class Gp, class Vec>
class Registers {
 public:
  explicit Registers(Emitter& e) : e_(e), vectors_(e.vector_pool), generals_(e.general_pool) {}

  Vec vector() { return e_.vector_register(vectors_.claim()); }
  Vec last_vector() { return e_.vector_register(vectors_.claim_highest()); }
  Gp general() { return e_.general_register(generals_.claim()); }
  Gp general(const Gp& wanted) {
    return e_.general_register(generals_.claim(static_cast<int>(wanted.id())));
  }

  std::vector<Vec> vectors(int count) {
    std::vector<Vec> claimed(count);
    for (Vec& one : claimed) one = vector();
    return claimed;
  }
  std::vector<Gp> generals(int count) {
    std::vector<Gp> claimed(count);
    for (Gp& one : claimed) one = general();
    return claimed;
  }

 private:
  const Emitter& e_;
  RegisterClaims vectors_;
  RegisterClaims generals_;
};

// The machine code that Generator(code, key).emit() makes.
template <class Generator>
std::vector<u8> assemble(asmjit::Arch architecture, KernelKey key) {
  asmjit::CodeHolder code;
  if (code.init(asmjit::Environment(architecture)) != asmjit::kErrorOk) throw std::bad_alloc();
  Generator(code, key).emit();
  const asmjit::CodeBuffer& text = code.textSection()->buffer();
  return {text.data(), text.data() + text.size()};
}

}  // namespace briskgemm::generator
