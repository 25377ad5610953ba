// The copies of int8 weights that some x86 kernels read in place of the stored panels. Those
// kernels use each weight too briefly to arrange it themselves.
#pragma once

#include "kernel/backend.h"
#include "kernel/x86/isa.h"

namespace briskgemm::x86 {

// A sliding kernel that widens takes each step of a panel as its even weights in 16 bits, and then
// its odd ones.
constexpr bool widens_b(AccessKey access) {
  return slides(access.reading) && traits(access.dot).widens;
}

// A sliding tile of this many vectors of groups takes each step of them transposed within 128-bit
// lanes. The vectors can then share one arrangement of the input.
inline constexpr int kTransposedVectors = 4;

constexpr bool transposes_b(AccessKey access, int vectors) {
  return access.reading == Reading::kSlidingGroups && vectors == kTransposedVectors &&
         !traits(access.dot).widens;
}

// Reading::kAlongDepth takes each column as plain bytes, in whole cache lines, behind one line that
// is there because a kernel may read the byte before its weights. Each run starts on a vector.
// If it ends within one, its last weights lie at the end of that vector, since the kernel reads the
// last vector of A.
inline constexpr int kLineBytes = 64;

// Dot::kCrossed takes a line with the crossings of a panel's columns, and then the steps of its
// runs as a sliding kernel that widens does.

i64 arranged_bytes(AccessKey access, const StoredPanels& b);
void arrange(AccessKey access, const StoredPanels& b, u8* to);

struct ArrangeOps {
  // Also adds the steps' crossings to those of a panel's columns.
  void (*widen)(const u8* panels, i64 steps, u8* to, i32* crossings);
  // For the panels of kTransposedVectors.
  void (*transpose)(const u8* panels, i64 panel_bytes, u8* to);

  static const ArrangeOps kBaseline, kAvx2, kAvx512;
};

}  // namespace briskgemm::x86
