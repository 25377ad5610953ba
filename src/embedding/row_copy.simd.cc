#include "embedding/row_copy.h"

#include "simd/opaque.h"
#include "simd/prefetch.h"
#include "simd/vector.h"

namespace briskgemm {
namespace {

// On Zen 5, prefetching this far ahead makes copies from memory twice as fast.
constexpr i64 kRowsAhead = 32;

// For rows of a few vectors this beats a call of memcpy, and opaque() keeps it from becoming one.
[[gnu::always_inline]] inline void copy_row(u8* to, const u8* from, i64 bytes) {
  if (bytes < kVectorBytes) return copy_few<kVectorBytes / 2>(to, from, bytes);
  const i64 last = bytes - kVectorBytes;
  for (i64 i = 0; i < last; i += kVectorBytes) store(to + i, opaque(load<Vector<float>>(from + i)));
  store(to + last, load<Vector<float>>(from + last));
}

bool copy_each(const Bags& bags, i64 bytes, bool prefetches) {
  // These copies tell the compiler that no store changes them.
  const Integers indices = {bags.indices.data, bags.indices.is_64_bit};
  const u64 limit = bags.index_limit;
  const u8* table = bags.table;
  const u64 stride = bags.row_stride_bytes;
  const i64 count = bags.bag_count;
  const i64 prefetch_end = prefetches ? count - kRowsAhead : 0;
  for (i64 i = 0; i < count; ++i) {
    if (i < prefetch_end) {
      const u64 later =
          reinterpret_cast<std::uintptr_t>(table) + integer_at(indices, i + kRowsAhead) * stride;
      for (i64 offset = 0; offset < bytes; offset += kLineBytes) prefetch_line(later + offset);
      prefetch_line(later + bytes - 1);
    }
    const u64 row = integer_at(indices, i);
    if (row >= limit) return false;
    copy_row(bags.output + i * bags.output_stride_bytes, table + row * stride, bytes);
  }
  return true;
}

}  // namespace

const RowCopyOps RowCopyOps::BRISKGEMM_SIMD = {copy_each};

}  // namespace briskgemm
