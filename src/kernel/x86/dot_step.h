// Emits the multiplications of a tile, for any Dot and Reading.
#pragma once

#include <optional>

#include "kernel/x86/tile.h"

namespace briskgemm::x86 {

class DotStep {
 public:
  explicit DotStep(const Tile& tile);

  // Stack space, aligned to 64 bytes, that the tiles of `key` need at rsp.
  static int stack_bytes(KernelKey key);

  // Steps in one turn of the main loop.
  int unroll() const { return unroll_; }

  // Between begin() and end(), the sums may be spread over more places than Tile::sum().
  void begin();
  // Multiplies `count` steps, and moves kDepth and kWeights past them.
  void steps(int count);
  // Multiplies the step whose bytes end at kDepth, shifted down by KernelArgs::tail_shift.
  void tail_step();
  void end();

  // Multiplies steps of A that the caller has arranged. Uses spares 0 and 1.
  struct Use {
    int row;
    int step;  // Of B, from kWeights on.
  };
  void multiply_each(const Vec& a, int vector, const std::vector<Use>& uses);

  // The same with weights that the caller holds, for a dot that doesn't widen. Uses spare 1.
  void load_b(const Vec& to, int vector, int step) { load_b(to, vector, {step, 0, false}); }
  void multiply(int row, int vector, const Vec& a, const Vec& b) {
    multiply(row, vector, a, b, {});
  }

  int a_step_bytes() const {
    return along_depth() ? e_.vector_bytes() : key_.dot == Dot::kWidened ? 8 : 4;
  }

 private:
  struct Place {
    int step;
    int half;  // Of a step that is widened.
    bool tail;
  };

  bool along_depth() const { return key_.reading == Reading::kAlongDepth; }
  void step(Place place);
  void load_a(const Vec& to, int row, Place place);
  void pick_half(const Vec& to, const Vec& a, int half);
  void load_b(const Vec& to, int vector, Place place);
  Mem b_address(int vector, int step) const;
  void multiply(int row, int vector, const Vec& a, const Operand& b, Place place);
  void add_byte_products(const Vec& sum, const Vec& a, const Operand& b);
  void widen_pairs(const Vec& pairs);
  void close_steps(int count);
  void add_across_lanes(int row);
  Mem spilled(int row, int vector) const;

  Tile tile_;
  Emitter& e_;
  KernelKey key_;
  int burst_;  // Steps added in 16 bits, or 0.
  int sets_;   // Copies of the accumulators that steps take turns with.
  int unroll_;
  int b_step_bytes_;
  std::optional<Vec> ones_;  // For widening pairs, if a register is free.
};

}  // namespace briskgemm::x86
