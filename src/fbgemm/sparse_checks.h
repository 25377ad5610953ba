// A caller fills a sparse matrix by hand, so every product checks the part that it reads. The
// checks are inline because a small product takes only a few nanoseconds.
#pragma once

#include <vector>

#include "base/check.h"
#include "briskgemm/detail/int8_weights.h"
#include "fbgemm/FbgemmI8Spmdm.h"
#include "sparse/kernels.h"

namespace briskgemm {

// Refuses the convolutions that a sparse matrix can't describe.
void check_sparse_conv(const char* where, const detail::ConvShape& shape);

// Refuses columns whose sums could overflow once those of `dense_depth` dense weights are added.
void check_total_depth(const char* where, const SparseColumns& columns, int dense_depth);

// These throw for the first column from `first` on that has a bad length, or index out of range.
[[noreturn, gnu::cold]] void fail_column_length(const char* where, const i32* starts, int first);
[[noreturn, gnu::cold]] void fail_index(const char* where, const char* name, const i16* indices,
                                        int first, int limit);

// Whether the end or the length is negative, or the length is past kMaxDepth. Each case sets the
// sign bit, so that a loop over the columns vectorizes.
inline bool is_bad_length(i32 start, i32 end) {
  const u32 length = static_cast<u32>(end) - static_cast<u32>(start);
  return (end | static_cast<i32>(length | (detail::kMaxDepth - length))) < 0;
}

inline void check_covers(const char* where, const char* name, std::size_t size, i32 entries) {
  if (static_cast<i64>(size) < entries) {
    fail(where, ": ColPtr() counts ", entries, " entries, but ", name, " has only ", size);
  }
}

// Checks that `block` lies within `rows` rows and b's columns, and that ColPtr() and Values() are
// sound there. The result has no `rows` yet.
[[gnu::always_inline]] inline SparseColumns checked_columns(const char* where,
                                                            const fbgemm::CompressedSparseColumn& b,
                                                            const fbgemm::block_type_t& block,
                                                            i64 rows) {
  if (b.ColPtr().empty()) fail(where, ": ColPtr() is empty, but must hold columns + 1 positions");
  const auto columns = static_cast<i64>(b.NumOfCols());
  check_between(where, "block.row_start", block.row_start, 0, rows);
  check_between(where, "block.row_size", block.row_size, 0, rows - block.row_start);
  check_between(where, "block.col_start", block.col_start, 0, columns);
  check_between(where, "block.col_size", block.col_size, 0, columns - block.col_start);

  const i32* starts = b.ColPtr().data() + block.col_start;
  if (starts[0] < 0) fail(where, ": ColPtr()[", block.col_start, "] is negative: ", starts[0]);
  int bad = 0;
  for (int j = 0; j < block.col_size; ++j) bad |= -int{is_bad_length(starts[j], starts[j + 1])};
  if (bad != 0) fail_column_length(where, b.ColPtr().data(), block.col_start);
  check_covers(where, "Values()", b.Values().size(), starts[block.col_size]);
  return {block.col_size, starts, nullptr, b.Values().data(), {}};
}

// Checks that `indices` has an element from 0 to limit - 1 for each entry of `columns`.
[[gnu::always_inline]] inline IndexBounds checked_indices(const char* where, const char* name,
                                                          const std::vector<i16>& indices,
                                                          const SparseColumns& columns, int limit) {
  const int first = columns.starts[0];
  const int end = columns.starts[columns.count];
  check_covers(where, name, indices.size(), end);
  if (first == end) return {0, -1};
  i16 least = indices[first];
  i16 most = least;
  for (int e = first; e < end; ++e) {
    const i16 index = indices[e];
    least = index < least ? index : least;  // g++ doesn't vectorize std::min here.
    most = index > most ? index : most;
  }
  if (least < 0 || most >= limit) fail_index(where, name, indices.data(), first, limit);
  return {least, most};
}

// An empty block gets no rows.
inline SumBlock checked_sums(const char* where, const fbgemm::block_type_t& block, bool accumulate,
                             i32* c, int ldc) {
  check_at_least(where, "ldc", ldc, block.col_size);
  const bool empty = block.row_size == 0 || block.col_size == 0;
  if (!empty) check_not_null(where, "C", c);
  return {c, ldc, empty ? 0 : block.row_size, accumulate};
}

}  // namespace briskgemm
