// The vector loops that turn an Epilogue's arrays into those that the kernels read.
#pragma once

#include "kernel/contract.h"

namespace briskgemm {

using detail::Epilogue;

struct ColumnFacts {
  bool any_factor;  // Some weight zero point is not 0.
  bool needs_caps;  // Some scaled sum might not fit an int32.
  bool odd_bias;    // Some float bias is not finite once it is divided by its scale.
  bool needs_care;  // As in LoweredEpilogue.
};

// The arrays of EpilogueArgs. Each has room for a whole number of panels' columns.
inline constexpr int kColumnArrays = 5;

struct ColumnOps {
  // Sets the arrays of `args` for `count` columns from `first` on, of int8 weights with `depth`
  // products in a sum. Those that it has to compute go to `storage`.
  ColumnFacts (*prepare)(const Epilogue& epilogue, i64 first, i64 count, i64 depth, u8* storage,
                         EpilogueArgs& args);

  // Whether a weight zero point is outside int8, a bias that has to be divided is huge, or its
  // divisor is tiny or NaN. Only then can a column be beyond help. The first `columns` columns have
  // `scales` scales.
  bool (*any_suspect)(const Epilogue& epilogue, i64 columns, i64 scales);

  // The largest magnitude in a matrix.
  u32 (*largest_magnitude)(const i32* values, i64 rows, i64 columns, i64 ld);

  static const ColumnOps kBaseline, kAvx2, kAvx512;
};

[[gnu::always_inline]] inline Bias bias_of(const Epilogue& epilogue) {
  if (epilogue.float_bias == nullptr || epilogue.output == Output::kInt32) return Bias::kNone;
  if (epilogue.output == Output::kFloat) return Bias::kAfterScale;
  // FBGEMM divides a bias by a scale of its own, but multiplies by the reciprocal of a shared one.
  const bool divided =
      epilogue.bias_scales == nullptr || epilogue.granularity == detail::Granularity::kColumn;
  return divided ? Bias::kAdded : Bias::kScaled;
}

}  // namespace briskgemm
