#include "briskgemm/detail/buffer.h"

#include <sys/mman.h>
#include <algorithm>
#include <new>

#include "base/numbers.h"

namespace briskgemm::detail {
namespace {

constexpr i64 kHugePage = 2 << 20;
// A last huge page is worth what it wastes if it is this full.
constexpr i64 kFullEnough = kHugePage * 3 / 4;

// Lies just below the data.
struct Allocation {
  void* start;
  i64 mapped_bytes;  // 0 on the heap.
};

}  // namespace

// Aligns by hand, since aligned allocations of changing sizes fragment glibc's heap. Large buffers
// are mapped afresh, since heap pages that were in use before stay small.
Buffer allocate_buffer(i64 bytes) {
  const i64 huge_bytes = (bytes + kHugePage - kFullEnough) / kHugePage * kHugePage;
  const i64 alignment = huge_bytes > 0 ? kHugePage : 64;
  const i64 size = std::max(bytes, huge_bytes) + alignment + i64{sizeof(Allocation)};
  Allocation allocation{nullptr, huge_bytes > 0 ? size : 0};
  allocation.start = huge_bytes > 0 ? mmap(nullptr, size, PROT_READ | PROT_WRITE,
                                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                                    : ::operator new(size);
  if (allocation.start == MAP_FAILED) throw std::bad_alloc();
  u8* data = static_cast<u8*>(allocation.start) + sizeof(Allocation);
  data += -reinterpret_cast<std::uintptr_t>(data) % alignment;
#ifdef MADV_HUGEPAGE
  if (huge_bytes > 0) madvise(data, huge_bytes, MADV_HUGEPAGE);
#endif
  new (data - sizeof(Allocation)) Allocation(allocation);
  return Buffer(data);
}

void FreeBuffer::operator()(u8* data) const {
  const Allocation allocation = *reinterpret_cast<const Allocation*>(data - sizeof(Allocation));
  if (allocation.mapped_bytes == 0) return ::operator delete(allocation.start);
  munmap(allocation.start, allocation.mapped_bytes);
}

}  // namespace briskgemm::detail
