// Runs kernels as a plan says. A source feeds it blocks of rows of A: a matrix (matrix_rows.h), or
// the windows or the lines of an image (conv/). It takes each through the blocks of B, holds the
// sums that have to wait, and hands finished blocks to a stage.
#pragma once

#include "engine/lower_epilogue.h"
#include "engine/plan.h"

namespace briskgemm {

// Some rows of A as the kernels read them, and where their results go.
struct RowBlock {
  i64 rows;
  Dot dot;

  const u8* a;  // At the first of the columns that it is run for.
  const i64* a_rows;
  const Tap* taps;
  const Tap* taps_end;
  i64 run_depth;            // In elements.
  bool padded;              // A run that ends within a step may be read to the step's end.
  bool has_margin = false;  // The kMarginBytes before each run may be read.
  i64 group_bytes = 0;      // From one group's part of a row to the next.
  // If not 0, `a` is a transposed matrix of floats with this stride, and a_rows are those of the
  // copy that each block of the depth gets.
  i64 transposed_stride = 0;
  SlidingArgs sliding = {};
  bool summed = false;  // The source has left each row's sum in RowTables::terms.

  // Each has an entry for each row, or is null.
  const i32* zero_points = nullptr;
  const float* scales = nullptr;
  const float* boosts = nullptr;

  i64 first_row;      // Of C.
  const i64* c_rows;  // In bytes, from that row.
};

// What the rows are multiplied by, and what becomes of the sums.
struct Job {
  const Weights& b;
  const Destination& to;
  const LoweredEpilogue& epilogue;
  // A block for a stage lies within one group of so many columns.
  i64 group_columns;
  float beta = 0;
  Residual residual = Residual::kAdded;  // What `to.residual` does, if there is one.
  const u8* arranged_b = nullptr;        // For a sliding plan.
};

class ExecuteKernel {
 public:
  // `scratch` has the plan's layout.
  ExecuteKernel(const Plan& plan, const Job& job, u8* scratch);

  // `columns` are those of C, and start on a panel. They may span groups.
  void run(const RowBlock& a, Range columns);

  // Runs the last call's launches again, after `a` has changed in nothing but first_row and what
  // its taps hold. That call was one block, without a stage.
  void run_again(const RowBlock& a, Range columns) {
    point_to_columns(a, columns.begin, columns.begin);
    run_launches(*last_tiling_, args_);
  }

 private:
  // Where one part of the product finds B.
  struct PanelView {
    const u8* data;
    i64 panel_bytes;
    Panels panels;
    const i32* column_excess = nullptr;
  };

  bool run_groups_at_once(const RowBlock& a, Range columns);
  void run_groups_in_turn(const RowBlock& a, Range columns);
  void run_group(const RowBlock& a, const u8* group_a, i64 group, Range columns);
  void sum_rows(const RowBlock& a, const u8* group_a);
  void run_block(const RowBlock& a, const u8* block_a, i64 first_panel, Range columns);
  void select_depth(const RowBlock& a, const u8* block_a, Range depth);
  void run_plain_b(const RowBlock& a, Range depth, Range columns);
  void point_to_columns(const RowBlock& a, i64 block_column, i64 column);
  void run_tiles(const RowBlock& a, const PanelView& b, i64 columns);
  void hand_over(const RowBlock& a, Range columns) const;

  const Plan& plan_;
  const Job& job_;
  u8* const scratch_;
  const RowTables tables_;

  // Of the current block of the depth.
  KernelKey key_;
  bool writes_c_;
  i64 run_depth_;
  const Tiling* last_tiling_;

  // Left uninitialized: a small product takes less time than clearing it would.
  KernelArgs args_;
};

}  // namespace briskgemm
