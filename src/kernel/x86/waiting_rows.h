// The epilogue of a pipelined kernel.
//
// Requantizing is a long chain on other units than the products use, yet some CPUs look too little
// ahead to overlap the two by themselves. So a tile leaves its rows waiting in the workspace, and
// the next tile finishes one with each of its first steps, an instruction after each
// multiplication.
#pragma once

#include "kernel/x86/arch.h"
#include "kernel/x86/byte_results.h"

namespace briskgemm::x86 {

// The vector registers that finishing a row takes.
inline constexpr int kWaitingRegisters = 3;

// Once for each launch, before its first tile.
void emit_no_waiting_rows(Emitter& e);

// Takes the place of emit_epilogue(). The rows that waited before must have been finished.
void emit_leaving_rows(Emitter& e, const Sums& sums);

// Goes through the waiting rows. It holds its registers only while it lives.
class WaitingRows {
 public:
  explicit WaitingRows(Emitter& e);

  // Sets the flags to "equal" if no row is left.
  void test_for_end();

  // Finishes a row, and moves on to the next. It overwrites `scratch`, and emits no jump.
  void finish_row(const Gp& scratch);

  // Finishes all that are left.
  void finish_rest(const Gp& scratch);

 private:
  void finish_as_words(const ByteBounds& bounds, const Gp& scratch);
  void add_residual(const Vec& y, const Mem& bytes);

  Emitter& e_;
  const EpilogueKey key_;
  Registers registers_;
  const Gp row_;  // Points to its sums.
  const std::vector<Vec> pair_;
  const Vec spare_;
};

}  // namespace briskgemm::x86
