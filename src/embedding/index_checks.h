// Checks whole arrays of indices and offsets. A failure throws std::invalid_argument, which names
// the first bad entry.
#pragma once

#include "embedding/bags.h"

namespace briskgemm {

// Each must be at least 0 and below `limit`.
void check_indices(const char* where, Integers indices, i64 count, i64 limit);

// There are bag_count + 1 of them, which must start at 0 and never fall.
void check_offsets(const char* where, Integers offsets, i64 bag_count);

// These only tell whether all is well, which takes no branch.
struct IndexCheckOps {
  bool (*all_below)(Integers indices, i64 count, i64 limit);
  bool (*never_fall)(Integers offsets, i64 count);

  static const IndexCheckOps kBaseline, kAvx2, kAvx512;
};

}  // namespace briskgemm
