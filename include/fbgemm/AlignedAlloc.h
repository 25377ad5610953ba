#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "fbgemm/FbgemmBuild.h"

namespace fbgemm {
inline namespace brisk {

/// Uninitialized memory at a multiple of `align`, which is a power of two. If there is none,
/// returns null, or throws std::bad_alloc with `raiseException`.
FBGEMM_API void* fbgemmAlignedAlloc(std::size_t align, std::size_t size,
                                    bool raiseException = false);
FBGEMM_API void fbgemmAlignedFree(void* p);

struct AlignedFreeDeleter {
  void operator()(void* p) const { fbgemmAlignedFree(p); }
};

template <typename T>
using aligned_unique_ptr = std::unique_ptr<T[], AlignedFreeDeleter>;

/// `count` uninitialized elements. Throws std::bad_alloc.
template <typename T>
aligned_unique_ptr<T> makeAlignedUniquePtr(std::size_t align, std::size_t count) {
  const std::size_t size = count <= SIZE_MAX / sizeof(T) ? count * sizeof(T) : SIZE_MAX;
  return aligned_unique_ptr<T>(static_cast<T*>(fbgemmAlignedAlloc(align, size, true)));
}

}  // namespace brisk
}  // namespace fbgemm
