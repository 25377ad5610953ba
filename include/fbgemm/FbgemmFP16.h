#pragma once

#include "fbgemm/FbgemmPackMatrixB.h"

namespace fbgemm {
inline namespace brisk {

/// Half-precision weights for cblas_gemm_compute: 11 significant bits, magnitudes up to 65504.
using PackedGemmMatrixFP16 = PackedGemmMatrixB<float16>;

}  // namespace brisk
}  // namespace fbgemm
