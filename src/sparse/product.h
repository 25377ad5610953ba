// What SpMDM and SparseConv share: the ways to multiply, and the choice between them.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "briskgemm/detail/int8_weights.h"
#include "sparse/kernels.h"

namespace briskgemm {

// Calls work(columns, sums) on runs of columns with few enough entries to keep scratch bounded.
template <class Work>
[[gnu::always_inline]] inline void for_each_run(const SparseColumns& b, const SumBlock& sums,
                                                const Work& work) {
  const i32* const last = b.starts + b.count;
  for (const i32* from = b.starts; from != last;) {
    const i32* to = last;
    if (*last - *from > detail::kMaxDepth) {
      to = std::upper_bound(from, last, *from + detail::kMaxDepth) - 1;
    }
    work(SparseColumns{static_cast<int>(to - from), from, b.rows, b.values, b.used_rows},
         SumBlock{sums.data + (from - b.starts), sums.ld, sums.rows, sums.accumulate});
    from = to;
  }
}

// Whether multiply_by_tiles() beats a scalar walk over the entries. It moves `depth` bytes of each
// row of A, and the walk costs `walk` for each entry and row. The unit is about one cycle;
// the constants were fitted to bench/sparse_bench.cc on Zen 5.
inline bool tiles_pay(int rows, i64 depth, const SparseColumns& b, int walk) {
  const i64 entries = b.entries();
  const i64 per_16_rows = 2 * depth + 10 * i64{b.count} + entries / 2;
  return entries * rows * walk > 150 + entries + ceil_div(rows, 16) * per_16_rows;
}

// `a` points at the first used column of A.
void multiply_by_tiles(const u8* a, i64 lda, const SparseColumns& b, const SumBlock& sums);

// Adds `count` entries from `first` on to the rows i + kRow. See multiply_by_entries().
template <class Reader, int... kRow>
[[gnu::always_inline]] inline void add_entries(const SparseColumns& b, const SumBlock& sums,
                                               int first, int count, const int* column_of, int i,
                                               const Reader& reader,
                                               std::integer_sequence<int, kRow...> /*rows*/) {
  const std::array read = {reader(i + kRow)...};
  for (int e = 0; e < count; ++e) {
    const int weight = b.values[first + e];
    u32* to = reinterpret_cast<u32*>(sums.data + i * sums.ld + column_of[e]);
    // All reads come first, since the compiler must assume that a sum could alias a byte of A.
    const int products[] = {read[kRow](first + e) * weight...};
    ((to[kRow * sums.ld] += products[kRow]), ...);
  }
}

// For very few entries: touches only the sums that they change. reader(i)(e) is the element of A's
// row i that entry e multiplies.
template <class Reader>
[[gnu::always_inline]] inline void multiply_by_entries(const SparseColumns b, const SumBlock sums,
                                                       const Reader reader) {
  if (!sums.accumulate) {
    for (int i = 0; i < sums.rows; ++i) std::fill_n(sums.data + i * sums.ld, b.count, 0);
  }
  // Four rows share the loads of an entry, but from memory a single stream is twice as fast.
  constexpr i64 kMostCachedSums = 1 << 19;
  const int rows_in_fours = i64{sums.rows} * b.count <= kMostCachedSums ? sums.rows / 4 * 4 : 0;
  constexpr int kBatch = 1024;
  int column_of[kBatch];
  int column = 0;
  const int end = b.starts[b.count];
  for (int first = b.starts[0]; first < end;) {
    const int count = std::min(kBatch, end - first);
    for (int e = 0; e < count; ++e) {
      // Most columns are empty, so skip them four at a time.
      while (column < b.count - 4 && b.starts[column + 4] <= first + e) column += 4;
      while (b.starts[column + 1] <= first + e) ++column;
      column_of[e] = column;
    }
    for (int i = 0; i < rows_in_fours; i += 4) {
      add_entries(b, sums, first, count, column_of, i, reader,
                  std::make_integer_sequence<int, 4>{});
    }
    for (int i = rows_in_fours; i < sums.rows; ++i) {
      add_entries(b, sums, first, count, column_of, i, reader,
                  std::make_integer_sequence<int, 1>{});
    }
    first += count;
  }
}

// For a row or two of A.
void multiply_by_totals(const u8* a, i64 lda, SparseColumns b, SumBlock sums);

// sums (+)= A x b, in whichever way is fastest. It is inline because a small product takes only a
// few nanoseconds.
[[gnu::always_inline]] inline void multiply_sparse(const u8* a, i64 lda, const SparseColumns& b,
                                                   const SumBlock& sums) {
  for_each_run(b, sums, [&](const SparseColumns& run, const SumBlock& block) {
    if (tiles_pay(block.rows, run.used_rows.size(), run, 2)) {
      multiply_by_tiles(a + run.used_rows.least, lda, run, block);
    } else if (run.entries() >= 16 && run.entries() >= i64{run.count} * block.rows / 2) {
      multiply_by_totals(a, lda, run, block);
    } else {
      multiply_by_entries(run, block, [a, lda, rows = run.rows](int i) {
        return [row = a + i * lda, rows](int e) { return row[rows[e]]; };
      });
    }
  });
}

}  // namespace briskgemm
