#include "fbgemm/detail/buffer.h"

#include <sys/mman.h>
#include <cstring>
#include <new>

#include "base/numbers.h"

namespace briskgemm::detail {

// Aligns by hand inside a plain allocation, whose address is kept just below the data: aligned
// allocations of changing sizes fragment glibc's heap.
Buffer allocate_buffer(i64 bytes) {
  constexpr i64 kHugePage = 2 << 20;
  const bool huge = bytes >= kHugePage;
  const i64 alignment = huge ? kHugePage : 64;
  auto* block = static_cast<u8*>(::operator new(bytes + alignment));
  u8* data = block + (alignment - reinterpret_cast<std::uintptr_t>(block) % alignment);
  std::memcpy(data - sizeof block, &block, sizeof block);
#ifdef MADV_HUGEPAGE
  if (huge) madvise(data, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
  return Buffer(data);
}

void FreeBuffer::operator()(u8* data) const {
  u8* block = nullptr;
  std::memcpy(&block, data - sizeof block, sizeof block);
  ::operator delete(block);
}

}  // namespace briskgemm::detail
