#include "fbgemm/Transpose.h"

#include "base/check.h"
#include "base/overlap.h"
#include "kernel/target.h"
#include "simd/transpose.h"

namespace briskgemm::detail {

void transpose(i64 M, i64 N, const void* src, i64 ld_src, void* dst, i64 ld_dst,
               int element_bytes) {
  constexpr const char* kWhere = "transpose_simd";
  check_at_least(kWhere, "M", M, 0);
  check_at_least(kWhere, "N", N, 0);
  if (M == 0 || N == 0) return;
  check_not_null(kWhere, "src", src);
  check_not_null(kWhere, "dst", dst);
  // A single row's stride is never used, and tensor libraries leave any value there.
  if (M > 1) check_at_least(kWhere, "ld_src", ld_src, N);
  if (N > 1) check_at_least(kWhere, "ld_dst", ld_dst, M);
  const MatrixBytes from{src, M, N * element_bytes, ld_src * element_bytes};
  const MatrixBytes to{dst, N, M * element_bytes, ld_dst * element_bytes};
  if (overlap(from, to) && (M > 1 || N > 1)) {
    fail(kWhere, ": dst overlaps src, but a transposition can't work in place");
  }
  simd_ops<TransposeOps>().of_size(element_bytes)(M, N, src, from.stride_bytes, dst,
                                                  to.stride_bytes);
}

}  // namespace briskgemm::detail
