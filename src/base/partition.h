// Divides a matrix between thread ids.
#pragma once

#include "base/numbers.h"

namespace briskgemm {

struct Range {
  i64 begin;
  i64 end;

  i64 size() const { return end - begin; }
};

// Part `index` of `parts` that differ in size by at most one.
inline Range even_part(i64 total, i64 parts, i64 index) {
  return {total * index / parts, total * (index + 1) / parts};
}

// The size of the fewest equal blocks of at most `most` that cover `total`.
inline i64 even_block(i64 total, i64 most) {
  return total <= most ? total : ceil_div(total, ceil_div(total, most));
}

struct Work {
  i64 rows;
  i64 panels;  // Column panels of all groups, one group after another.
  // What a thread pays to bring in a row, in panels' worth of multiplying it.
  float row_cost;
};

struct Share {
  Range rows;
  Range panels;

  bool empty() const { return rows.size() == 0 || panels.size() == 0; }
};

Share partition_among_many(const Work& work, int thread_id, int num_threads);

// The shares of all ids are disjoint and cover the work. Some may be empty.
inline Share partition(const Work& work, int thread_id, int num_threads) {
  if (num_threads == 1) return {{0, work.rows}, {0, work.panels}};
  return partition_among_many(work, thread_id, num_threads);
}

}  // namespace briskgemm
