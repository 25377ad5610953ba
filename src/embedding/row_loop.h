// The loop that adds up the rows of bags. It keeps a few vectors of columns in registers, so
// bags.cc makes several passes over rows that are wider.
#pragma once

#include "embedding/bags.h"

namespace briskgemm {

// The nearest cache that holds the whole table, which decides how its rows are prefetched.
enum class TableReach : u8 { kL1, kL2, kFarther };

// One run of the loop.
struct Pass {
  i64 first_bag;
  i64 end_bag;
  i64 first_position;  // Of that bag's first index.
  i64 first_vector;    // In the row.
  TableReach reach;
};

struct RowLoop {
  // Returns the position after the last bag's indices, or -1 on meeting a bad index or length.
  i64 (*run)(const Bags& bags, const Pass& pass);
  i64 row_vectors;
  i64 pass_vectors;
};

struct RowLoopOps {
  RowLoop (*loop_for)(const Bags& bags);

  static const RowLoopOps kBaseline, kAvx2, kAvx512;
};

}  // namespace briskgemm
