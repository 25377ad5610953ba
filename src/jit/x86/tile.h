// Where a register tile and the kernel's state live. The loop nest, the dot step and the epilogue
// agree on nothing else.
#pragma once

#include "jit/x86/emitter.h"

// NOLINTNEXTLINE(cppcoreguidelines-macro-usage): offsetof needs the field's name.
#define BRISKGEMM_ARG(field) ptr(kArgs, offsetof(KernelArgs, field), sizeof(KernelArgs::field))

namespace briskgemm::x86 {

// Live throughout.
inline constexpr Gp kArgs = reg::rdi;
inline constexpr Gp kPanelBytes = reg::rsi, kPanelBytes3 = reg::rdx;
inline constexpr Gp kPanelBytes5 = reg::r14, kPanelBytes7 = reg::r15;  // Wide tiles are short.
inline constexpr KReg kLastVectorMask = reg::k1, kLastPieceMask = reg::k2;

// Live while a tile multiplies; the epilogue may use them for anything.
inline constexpr Gp kDepth = reg::rax, kDepthEnd = reg::rcx, kWeights = reg::rbx, kTap = reg::rbp;
inline constexpr std::array<Gp, kMostTileRows> kRows = {reg::r8,  reg::r9,  reg::r10, reg::r11,
                                                        reg::r12, reg::r13, reg::r14, reg::r15};

// The accumulators take the lowest vector registers, and the others are numbered from the top.
struct Tile {
  Emitter& e;
  KernelKey key;
  int rows;
  int vectors;

  int size() const { return rows * vectors; }
  Vec sum(int row, int vector, int set = 0) const {
    return e.vec(set * size() + row * vectors + vector);
  }
  Vec spare(int index) const { return e.vec(e.machine.registers - 1 - index); }

  // Calls visit(sum, row, vector) for each accumulator.
  template <class Visit>
  void each(Visit visit) const {
    for (int row = 0; row < rows; ++row) {
      for (int vector = 0; vector < vectors; ++vector) visit(sum(row, vector), row, vector);
    }
  }
};

}  // namespace briskgemm::x86
