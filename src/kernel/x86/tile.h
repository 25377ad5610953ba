// Where a register tile and the kernel's state live. The loop nest, the dot step and the epilogue
// agree on nothing else.
#pragma once

#include "kernel/x86/emitter.h"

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

// Holds the distance to the weights that a tile prefetches. A tile of four panels has six rows at
// most.
inline Gp ahead_register(KernelKey key) {
  return tile_panels(key) > 3 ? kRows.back() : kPanelBytes3;
}

inline bool needs_masks(KernelKey key) {
  return machine_of(key.target).evex &&
         (key.ragged != 0 || (slides(key.reading) && key.vectors == 3));
}

// The accumulators take the lowest vector registers, and the others are numbered from the top.
struct Tile {
  Emitter& e;
  KernelKey key;
  int rows;
  int vectors;
  // For Fetch::kStreams, a Tile may stand for just one panel of the key's tile.
  int panel = 0;

  int size() const { return rows * vectors; }
  Vec sum(int row, int vector, int set = 0) const {
    return e.vec(set * size() + row * key.vectors + panel * vectors + vector);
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
