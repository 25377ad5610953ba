// Packs floating-point weights into memory that the caller provides, in PackedGemmMatrixB's layout.
// A plain matrix is dense: depth x columns, or columns x depth if `transposed`. No pointer needs
// alignment, the two sides must not overlap, and no function here reads FloatWeights::data.
#pragma once

#include "base/numbers.h"
#include "briskgemm/detail/float_layout.h"
#include "briskgemm/detail/float_weights.h"

namespace briskgemm {

inline int bytes_per_weight(detail::FloatFormat format) {
  return format == detail::FloatFormat::kFloat32 ? 4 : 2;
}

// The default layout, with null data. Needs sizes from 0 and a positive block_depth.
detail::FloatWeights float_weights_layout(detail::FloatFormat format, int depth, int columns,
                                          int block_depth = detail::kFloatBlockDepth);

// The bytes that packing fills, zeroed padding included, and that kernels may read.
i64 float_weights_bytes(const detail::FloatWeights& layout);

// Where a weight lies, in elements.
i64 float_weight_index(const detail::FloatWeights& layout, i64 row, i64 column);

// Stores alpha * plain, rounded to nearest even. If the format can't hold a weight, throws
// std::invalid_argument in the name of `where` before it writes anything.
void pack_float_weights(const char* where, const detail::FloatWeights& layout, const float* plain,
                        bool transposed, float alpha, void* packed);

// These two move elements of the layout's own format.
void pack_converted_weights(const detail::FloatWeights& layout, const void* plain, bool transposed,
                            void* packed);
void unpack_float_weights(const detail::FloatWeights& layout, const void* packed, bool transposed,
                          void* plain);

struct FloatWeightOps {
  // Whether |alpha * x| >= limit for some element x. NaN reaches nothing.
  bool (*any_reaches)(const float* from, i64 count, float alpha, float limit);

  // Converts alpha times `columns` floats of each row to a row of a panel, padded with zeros.
  void (*fill_panel)(const detail::FloatWeights& layout, const float* from, i64 from_stride,
                     i64 rows, i64 columns, float alpha, void* to);

  static const FloatWeightOps kBaseline, kAvx2, kAvx512;
};

}  // namespace briskgemm
