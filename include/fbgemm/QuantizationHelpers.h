// For weights that must also run on engines whose sums saturate. BriskGEMM's own never do.
#pragma once

#include <cstdint>

#include "fbgemm/FbgemmBuild.h"

namespace fbgemm {
inline namespace brisk {

/// Wherever A[i][2t] * B[2t][j] + A[i][2t + 1] * B[2t + 1][j] leaves int16 for some row i, moves
/// B[2t + 1][j] to the nearest whole number with which it fits for every row. Nothing else changes.
///
/// A is m x k and B is k x n. T is std::int8_t, or float for quantized weights held as floats,
/// which must lie from -128 to 127. Throws std::invalid_argument before it changes anything.
template <typename T>
FBGEMM_API void avoidOverflow(int m, int n, int k, const std::uint8_t* A, int lda, T* B, int ldb);

/// The same for matrices with no gaps between their rows.
template <typename T>
void avoidOverflow(int m, int n, int k, const std::uint8_t* A, T* B) {
  avoidOverflow(m, n, k, A, k, B, n);
}

}  // namespace brisk
}  // namespace fbgemm
