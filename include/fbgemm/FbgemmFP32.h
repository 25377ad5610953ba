#pragma once

#include "fbgemm/FbgemmPackMatrixB.h"

namespace fbgemm {
inline namespace brisk {

/// Float weights for cblas_gemm_compute.
using PackedGemmMatrixFP32 = PackedGemmMatrixB<float>;

}  // namespace brisk
}  // namespace fbgemm
