// Translates an Epilogue into a kernel's key and arguments.
#pragma once

#include "base/partition.h"
#include "briskgemm/detail/buffer.h"
#include "engine/columns.h"

namespace briskgemm {

// The sums that an epilogue receives.
struct SumKind {
  Dot dot;    // Dot::kBytes for any int8 weights.
  i64 depth;  // The products in each.
  // Each row of A has a scale and a zero point of its own.
  bool by_row = false;
};

// An epilogue for some columns. Its arrays are the Epilogue's own wherever those will do.
struct LoweredEpilogue {
  EpilogueKey key;  // Without a residual, and without what depends on the rows.
  // The kernels' int32 sums could wrap, or the product of two scales is beyond a float. Such
  // columns must go through apply_epilogue().
  bool needs_care;
  i64 first_column;   // That of the arrays' first entries.
  EpilogueArgs args;  // `starts` is null if the sums start from 0.
};

// The storage that lowering needs for `columns`.
inline i64 lowering_bytes(SumKind sums, i64 columns) {
  if (traits(sums.dot).float_sums || sums.by_row) return 0;
  return kColumnArrays * round_up(columns, kPanelColumns) * 4;
}

// Throws std::invalid_argument for a float bias among `columns` that its scale can't divide.
void lower_epilogue(const Epilogue& epilogue, const SumKind& sums, Range columns, Target target,
                    u8* storage, LoweredEpilogue& lowered);

// Throws std::invalid_argument if one of the first `columns` has no right result: for such a bias,
// or for a weight zero point with which sums of `depth` products outgrow 32 bits.
void check_columns(const Epilogue& epilogue, i64 depth, i64 columns, Target target);

// The q of Epilogue's formulas.
inline i64 scale_index(const Epilogue& epilogue, i64 column) {
  if (epilogue.granularity == detail::Granularity::kTensor) return 0;
  if (epilogue.granularity == detail::Granularity::kColumn) return column;
  return column / epilogue.columns_per_group;
}

// Where the sum of `depth` bytes times (weight - zero point) lies, whatever they are. Both ends are
// included.
struct SumBounds {
  double least;
  double most;
};
SumBounds sum_bounds(i64 depth, i32 zero_point);

// What a layer keeps, for all its columns and any target. The Epilogue's arrays must outlive it.
class KeptEpilogue {
 public:
  KeptEpilogue(const Epilogue& epilogue, SumKind sums, i64 columns);

  const LoweredEpilogue& lowered() const { return lowered_; }

 private:
  detail::Buffer storage_;
  LoweredEpilogue lowered_;
};

}  // namespace briskgemm
