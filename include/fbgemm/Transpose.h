#pragma once

#include <cstdint>
#include <type_traits>

#include "fbgemm/FbgemmBuild.h"

namespace briskgemm::detail {

/// transpose_simd for elements of 1, 2 or 4 bytes.
FBGEMM_API void transpose(std::int64_t M, std::int64_t N, const void* src, std::int64_t ld_src,
                          void* dst, std::int64_t ld_dst, int element_bytes);

}  // namespace briskgemm::detail

namespace fbgemm {
inline namespace brisk {

/// dst[j * ld_dst + i] = src[i * ld_src + j] for an M x N source of any type of 1, 2 or 4 bytes.
/// Matrices that share an element are refused.
template <typename T>
void transpose_simd(std::int64_t M, std::int64_t N, const T* src, std::int64_t ld_src, T* dst,
                    std::int64_t ld_dst) {
  static_assert(std::is_trivially_copyable_v<T> && sizeof(T) <= 4 && sizeof(T) != 3,
                "transpose_simd moves plain elements of 1, 2 or 4 bytes");
  briskgemm::detail::transpose(M, N, src, ld_src, dst, ld_dst, sizeof(T));
}

}  // namespace brisk
}  // namespace fbgemm
