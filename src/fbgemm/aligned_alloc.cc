#include <algorithm>
#include <bit>
#include <new>

#include "base/check.h"
#include "fbgemm/AlignedAlloc.h"
#include "os/system.h"

namespace fbgemm {
inline namespace brisk {

void* fbgemmAlignedAlloc(std::size_t align, std::size_t size, bool raiseException) {
  if (!std::has_single_bit(align)) {
    briskgemm::fail("fbgemmAlignedAlloc: align is ", align, ", but must be a power of two");
  }
  // The system takes a positive multiple of an alignment that is no smaller than a pointer's.
  align = std::max(align, alignof(void*));
  const std::size_t padded = (std::max<std::size_t>(size, 1) + align - 1) & ~(align - 1);
  const bool possible = padded >= size && padded <= PTRDIFF_MAX;
  void* memory = possible ? briskgemm::os::allocate_aligned(align, padded) : nullptr;
  if (memory == nullptr && raiseException) throw std::bad_alloc();
  return memory;
}

void fbgemmAlignedFree(void* p) { briskgemm::os::free_aligned(p); }

}  // namespace brisk
}  // namespace fbgemm
