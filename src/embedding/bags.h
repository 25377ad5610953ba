// Sums bags of rows from a table. Each element has one float accumulator, which starts at +0 and
// takes the bag's rows in order, each with its weight w, or with w = 1:
//
//     float rows       sum = fma(w, value, sum)
//     rows of codes    sum = fma(w * scale, code, sum + w * bias)
//
// Nothing is read but the rows that the indices name, and nothing outside any array.
#pragma once

#include "base/numbers.h"
#include "briskgemm/detail/integers.h"
#include "embedding/rows.h"

namespace briskgemm {

using detail::Integers;

[[gnu::always_inline]] inline i64 integer_at(Integers array, i64 position) {
  if (array.is_64_bit) return static_cast<const i64*>(array.data)[position];
  return static_cast<const i32*>(array.data)[position];
}

// What Bags::bounds holds.
enum class BagBounds : u8 {
  kOffsets,  // One more than there are bags. Only their differences count.
  kLengths,
  kNone,  // Every bag has one index.
};

struct Bags {
  RowLayout row;
  const u8* table;
  i64 row_stride_bytes;
  i64 likely_rows;  // About how many the table has. It only steers prefetching.

  // An index is at least 0 and below `index_limit`. It is the number of a row, or if there is a
  // `row_of_index`, the place there that holds the row's number, or -1 for a row to skip. Only
  // without one may index -1 be skipped.
  Integers indices;
  i64 index_count;
  i64 index_limit;
  const i32* row_of_index = nullptr;
  bool skips_index_minus_one = false;

  // The first bag starts at the first index, and each other where the one before it ends.
  i64 bag_count;
  Integers bounds;
  BagBounds bounds_kind;

  const float* weights = nullptr;       // One for each index.
  bool weights_are_positional = false;  // Every bag starts again at the first weight.
  bool takes_mean = false;
  const i64* mean_divisors = nullptr;  // One for each bag, to take the place of its length.

  u8* output;
  RowType output_type = RowType::kFloat32;  // One of the float types.
  i64 output_stride_bytes;
};

// Negative for a bag that has no length.
[[gnu::always_inline]] inline i64 length_of_bag(const Bags& bags, i64 bag) {
  if (bags.bounds_kind == BagBounds::kNone) return 1;
  const i64 bound = integer_at(bags.bounds, bag);
  if (bags.bounds_kind == BagBounds::kLengths) return bound;
  i64 length = 0;
  return __builtin_sub_overflow(integer_at(bags.bounds, bag + 1), bound, &length) ? -1 : length;
}

// Returns false on meeting a bad index or length, when the earlier bags have been written, or if
// indices are left over at the end. Running out of memory for plain_bags.h gives false too.
bool sum_bags(const Bags& bags);

// Copies the first `bytes` of each row instead, for bags without bounds.
bool copy_rows(const Bags& bags, i64 bytes);

}  // namespace briskgemm
