// What SpMDM and SparseConv share: the ways to multiply, and the choice between them.
#pragma once

#include <algorithm>

#include "briskgemm/detail/int8_weights.h"
#include "sparse/kernels.h"

namespace briskgemm {

// Calls work(columns, sums) on runs of columns with few enough entries to keep scratch bounded.
template <class Work>
[[gnu::always_inline]] inline void for_each_run(const SparseColumns& b, const SumBlock& sums,
                                                const Work& work) {
  const i32* const last = b.starts + b.count;
  for (const i32* from = b.starts; from != last;) {
    const i32* to = *last - *from <= detail::kMaxDepth
                        ? last
                        : std::upper_bound(from, last, *from + detail::kMaxDepth) - 1;
    work(SparseColumns{static_cast<int>(to - from), from, b.rows, b.values, b.used_rows},
         SumBlock{sums.data + (from - b.starts), sums.ld, sums.rows, sums.accumulate});
    from = to;
  }
}

// Whether multiply_by_tiles() beats a scalar walk over the entries. It moves `depth` bytes of each
// row of A, and the walk costs `walk` for each entry and row. The unit is about one cycle.
inline bool tiles_pay(int rows, i64 depth, const SparseColumns& b, int walk) {
  const i64 entries = b.entries();
  const i64 per_16_rows = 2 * depth + 10 * i64{b.count} + entries / 2;
  return entries * rows * walk > 150 + entries + ceil_div(rows, 16) * per_16_rows;
}

// `a` points at the first used column of A.
void multiply_by_tiles(const u8* a, i64 lda, const SparseColumns& b, const SumBlock& sums);

// For very few entries: touches only the sums that they change. reader(i)(e) is the element of A's
// row i that entry e multiplies.
template <class Reader>
[[gnu::always_inline]] inline void multiply_by_entries(const SparseColumns b, const SumBlock sums,
                                                       const Reader reader) {
  const auto row = [&](int i) { return reinterpret_cast<u32*>(sums.data + i * sums.ld); };
  for (int i = 0; i < sums.rows && !sums.accumulate; ++i) std::fill_n(row(i), b.count, 0);
  constexpr int kBatch = 1024;
  int column_of[kBatch];
  for (int first = b.starts[0], j = 0, count = 0; first < b.starts[b.count]; first += count) {
    count = std::min(kBatch, b.starts[b.count] - first);
    for (int e = 0; e < count; ++e) {
      while (j < b.count - 4 && b.starts[j + 4] <= first + e) j += 4;
      while (b.starts[j + 1] <= first + e) ++j;
      column_of[e] = j;
    }
    const auto add_rows = [&](int i, auto... offsets) {
      [&](auto... read) {
        for (int e = 0; e < count; ++e) {
          const int weight = b.values[first + e];
          const int column = column_of[e];
          const int products[] = {read(first + e) * weight...};
          ((row(i + offsets)[column] += products[offsets]), ...);
        }
      }(reader(i + offsets)...);
    };
    // Four rows share the loads of an entry, but from memory a single stream is twice as fast.
    const bool cached = i64{sums.rows} * b.count <= 1 << 19;
    int i = 0;
    for (; cached && i < sums.rows - 3; i += 4) add_rows(i, 0, 1, 2, 3);
    for (; i < sums.rows; ++i) add_rows(i, 0);
  }
}

// For a row or two of A.
void multiply_by_totals(const u8* a, i64 lda, SparseColumns b, SumBlock sums);

}  // namespace briskgemm
