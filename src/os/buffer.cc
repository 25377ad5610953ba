#include "briskgemm/detail/buffer.h"

#include <algorithm>
#include <new>

#include "base/numbers.h"
#include "os/system.h"

namespace briskgemm::detail {
namespace {

constexpr i64 kCacheLineBytes = 64;
constexpr i64 kHugePageBytes = 2 << 20;

// Lies just below a buffer's data, and says how to free it.
struct Header {
  u8* start;
  i64 mapped_bytes;  // 0 on the heap.
};
constexpr i64 kHeaderBytes = sizeof(Header);

// Writes the header, and returns the first aligned address that leaves room for it.
u8* place_data(Header header, i64 alignment) {
  u8* data = header.start + kHeaderBytes;
  data += -reinterpret_cast<std::uintptr_t>(data) % alignment;
  new (data - kHeaderBytes) Header(header);
  return data;
}

}  // namespace

Buffer allocate_buffer(i64 bytes, i64 most_wasted_bytes) {
  const i64 huge_bytes = (bytes + most_wasted_bytes) / kHugePageBytes * kHugePageBytes;
  if (huge_bytes == 0) {
    // Aligned by hand, since aligned allocations of changing sizes fragment glibc's heap.
    auto* start = static_cast<u8*>(::operator new(kHeaderBytes + kCacheLineBytes + bytes));
    return Buffer(place_data({.start = start, .mapped_bytes = 0}, kCacheLineBytes));
  }
  // Mapped afresh, since heap pages that were in use before stay small.
  const i64 mapped_bytes = kHeaderBytes + kHugePageBytes + std::max(bytes, huge_bytes);
  u8* data = place_data({.start = os::map_pages(mapped_bytes), .mapped_bytes = mapped_bytes},
                        kHugePageBytes);
  os::prefer_huge_pages(data, huge_bytes);
  return Buffer(data);
}

void FreeBuffer::operator()(u8* data) const {
  const Header header = *reinterpret_cast<const Header*>(data - kHeaderBytes);
  if (header.mapped_bytes == 0) {
    ::operator delete(header.start);
  } else {
    os::unmap_pages(header.start, header.mapped_bytes);
  }
}

}  // namespace briskgemm::detail
