#pragma once

#include <cstdint>

#include "fbgemm/FbgemmBuild.h"
#include "fbgemm/Utils.h"

namespace fbgemm {
inline namespace brisk {

/// C = A * B, plus the old C if `accumulate`, modulo 2^64. All are row-major, with A M x K and
/// B K x N. Transposed, A(i, k) is A[k * lda + i] and B(k, j) is B[j * ldb + k].
FBGEMM_API void cblas_gemm_i64_i64acc(matrix_op_t transa, matrix_op_t transb, int M, int N, int K,
                                      const std::int64_t* A, int lda, const std::int64_t* B,
                                      int ldb, bool accumulate, std::int64_t* C, int ldc);

}  // namespace brisk
}  // namespace fbgemm
