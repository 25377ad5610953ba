#pragma once

#include "fbgemm/FbgemmPackMatrixB.h"

namespace fbgemm {
inline namespace brisk {

/// Bfloat16 weights for cblas_gemm_compute: 8 significant bits, with the range of float.
using PackedGemmMatrixBF16 = PackedGemmMatrixB<briskgemm::Bfloat16>;

}  // namespace brisk
}  // namespace fbgemm
