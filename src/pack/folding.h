// What Dot::kFolded needs of its operands.
#pragma once

#include <vector>

#include "pack/int8_weights.h"

namespace briskgemm {

struct FoldingOps {
  // Writes the `width` bytes at each a + rows[i] as AFormat::kFolded, and up to two vectors of
  // padding. Gives each row's KernelArgs::row_excess too. `width` is at least a vector.
  void (*fold_rows)(const u8* a, const i64* rows, i64 count, i64 width, u8* to, i64 to_pitch,
                    i32* excess);

  // KernelArgs::column_excess for the columns of one panel.
  void (*panel_excess)(const u8* panel, i64 steps, i32* excess);

  static const FoldingOps kBaseline, kAvx2, kAvx512;
};

// Works out KernelArgs::column_excess for all panels, unless the selected target would never fold
// the activations of these weights. `weights` then points into the result.
[[nodiscard]] std::vector<i32> add_column_excess(Int8Weights& weights);

}  // namespace briskgemm
