#pragma once

#include <cstdint>

#include "fbgemm/FbgemmBuild.h"

namespace fbgemm {
inline namespace brisk {

/// dst[j * ld_dst + i] = src[i * ld_src + j] for an M x N source.
template <typename T>
FBGEMM_API void transpose_simd(std::int64_t M, std::int64_t N, const T* src, std::int64_t ld_src,
                               T* dst, std::int64_t ld_dst);

}  // namespace brisk
}  // namespace fbgemm
