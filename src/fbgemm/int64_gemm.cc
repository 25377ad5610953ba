#include "engine/int64_gemm.h"

#include <algorithm>

#include "base/check.h"
#include "base/overlap.h"
#include "fbgemm/FbgemmI64.h"
#include "kernel/target.h"
#include "os/scratch.h"

namespace briskgemm {
namespace {

constexpr const char* kInt64Gemm = "cblas_gemm_i64_i64acc";

// An operand of rows x columns, which is not empty.
Int64Operand checked_operand(const char* name, const char* ld_name, fbgemm::matrix_op_t trans,
                             i64 rows, i64 columns, const i64* data, i64 ld, const MatrixBytes& c) {
  const bool transposed = trans == fbgemm::matrix_op_t::Transpose;
  if (transposed) std::swap(rows, columns);
  check_not_null(kInt64Gemm, name, data);
  // A single row's stride is never used, and tensor libraries leave any value there.
  if (rows > 1) check_at_least(kInt64Gemm, ld_name, ld, columns);
  if (overlap(matrix_bytes(data, rows, columns, ld), c)) fail(kInt64Gemm, ": C overlaps ", name);
  return {.data = reinterpret_cast<const u64*>(data),
          .row_stride = transposed ? 1 : ld,
          .column_stride = transposed ? ld : 1};
}

}  // namespace
}  // namespace briskgemm

void fbgemm::brisk::cblas_gemm_i64_i64acc(matrix_op_t transa, matrix_op_t transb, int M, int N,
                                          int K, const std::int64_t* A, int lda,
                                          const std::int64_t* B, int ldb, bool accumulate,
                                          std::int64_t* C, int ldc) {
  using briskgemm::check_at_least;
  using briskgemm::checked_operand;
  using briskgemm::Int64GemmOps;
  using briskgemm::kInt64Gemm;
  check_at_least(kInt64Gemm, "M", M, 0);
  check_at_least(kInt64Gemm, "N", N, 0);
  check_at_least(kInt64Gemm, "K", K, 0);
  if (M == 0 || N == 0) return;
  briskgemm::check_not_null(kInt64Gemm, "C", C);
  if (M > 1) check_at_least(kInt64Gemm, "ldc", ldc, N);
  if (K == 0) {
    if (accumulate) return;
    for (std::int64_t i = 0; i < M; ++i) std::fill_n(C + i * ldc, N, 0);
    return;
  }
  const briskgemm::MatrixBytes c = briskgemm::matrix_bytes(C, M, N, ldc);
  const briskgemm::Int64Gemm gemm{.rows = M,
                                  .columns = N,
                                  .depth = K,
                                  .a = checked_operand("A", "lda", transa, M, K, A, lda, c),
                                  .b = checked_operand("B", "ldb", transb, K, N, B, ldb, c),
                                  .c = reinterpret_cast<std::uint64_t*>(C),
                                  .ldc = ldc,
                                  .accumulate = accumulate};
  const briskgemm::Scratch panel(Int64GemmOps::kScratchBytes);
  briskgemm::simd_ops<Int64GemmOps>().multiply(gemm, panel.get<std::uint64_t>());
}
