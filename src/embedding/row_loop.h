// The loop that adds up the rows of bags. It keeps a few vectors of columns in registers, so
// bags.cc makes several passes over rows that are wider.
//
// The loop takes each index as the number of its row, and one weight for each index. Bags with rows
// to skip, with a `row_of_index` or with positional weights are first rewritten by plain_bags.h.
#pragma once

#include "embedding/bags.h"

namespace briskgemm {

// The nearest cache that holds the whole table, which decides how its rows are prefetched.
enum class TableReach : u8 { kL1, kL2, kL3, kMemory };

// One run of the loop.
struct BagPass {
  i64 first_bag;
  i64 end_bag;
  i64 first_position;  // Of that bag's first index.
  i64 first_vector;    // In the row.
  TableReach reach;
};

struct RowLoop {
  // Returns the position after the last bag's indices, or -1 on meeting a bad index or length.
  i64 (*run)(const Bags& bags, const BagPass& pass);
  i32 pass_vectors;
  i32 lanes;
};

struct RowLoopOps {
  RowLoop (*loop_for)(const Bags& bags);

  static const RowLoopOps kBaseline, kAvx2, kAvx512;
};

}  // namespace briskgemm
