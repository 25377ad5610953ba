// Emits a tile's walk along its panels of int8 or float weights.
#pragma once

#include <optional>

#include "kernel/x86/tile.h"

namespace briskgemm::x86 {

// Such a tile prefetches one half of the next panel's steps, at half the rate.
constexpr bool covers_half_a_panel(KernelKey key) {
  return key.access.panels == Panels::kWide && key.tile.columns == kPanelColumns &&
         !has_blocks(key.access.dot);
}

// A `step` counts from the one that the last advance() led to.
class PanelReader {
 public:
  // Points at the first step of the current block.
  explicit PanelReader(Emitter& e);

  Mem address(int vector, int step) const;

  // For weights that are read at their address(), and not through load().
  void prefetch_stream(int vector, int step);

  // Loads weights as the dot takes them: floats as FP32, and for a dot that widens, one half.
  void load(const Vec& to, int vector, int step, int half = 0);

  // Must follow each step of a run.
  void end_step(int step);

  // Moves past `steps` steps.
  void advance(int steps);
  // The same for a count of steps in memory. It overwrites `scratch`.
  void skip(const Mem& steps, const Gp& scratch);

 private:
  int ahead_step_bytes() const;

  Emitter& e_;
  const AccessKey access_;
  Registers registers_;
  const Gp pointer_;
  const int step_bytes_;
  // 1, 3, 5 and 7 panels' worth of bytes, as far as the tile has them. For a plain B, a step's.
  std::vector<Gp> strides_;
  std::optional<Gp> ahead_;
};

}  // namespace briskgemm::x86
