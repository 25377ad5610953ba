// Emits a tile's walk along its panels of int8 or float weights.
#pragma once

#include "kernel/aarch64/arch.h"

namespace briskgemm::aarch64 {

// A `step` counts from the one that the last advance() led to.
class PanelReader {
 public:
  // Points at the first step of the current block.
  explicit PanelReader(Emitter& e);

  // Loads a vector's weights, floats as FP32.
  void load(const Vec& to, int vector, int step);
  // The same for an even `vector` and the next, in fewer instructions. It reaches eight steps far.
  void load_two(const Vec& to, const Vec& next, int vector, int step);

  // Must follow each step of a run.
  void end_step();

  // Moves past `steps` steps.
  void advance(int steps);
  // The same for a count of steps in memory.
  void skip(const Mem& steps);

 private:
  Mem address(int vector, int step) const;
  void widen_low_half(const Vec& weights);

  Emitter& e_;
  const AccessKey access_;
  const bool is_plain_;
  const int step_bytes_;
  Registers registers_;
  const std::vector<Gp> panels_;
  Gp plain_stride_;
  Vec zero_;  // For the low halves of BF16.
};

}  // namespace briskgemm::aarch64
