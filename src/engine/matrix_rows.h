// The source of a matrix product's rows: A where it lies, or a copy in the form that kernels read.
#pragma once

#include "engine/execute_kernel.h"

namespace briskgemm {

class MatrixRows {
 public:
  // `c_pitch` is in bytes, and `scratch` has the plan's layout.
  MatrixRows(const Product& product, const ProductPlan& plan, i64 c_pitch, u8* scratch);

  // Up to the plan's block of rows. The block is good until the next call.
  RowBlock load(Range rows, i64 group) const;

 private:
  void copy(Range rows, i64 group, RowBlock& block) const;
  void choose_dot(i64 pitch, RowBlock& block) const;

  const Product& product_;
  const ProductPlan& plan_;
  const RowTables tables_;
  u8* const copy_;
};

}  // namespace briskgemm
