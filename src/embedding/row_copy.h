#pragma once

#include "embedding/bags.h"

namespace briskgemm {

// The loop of copy_rows().
struct RowCopyOps {
  bool (*copy)(const Bags& bags, i64 bytes, bool prefetches);

  static const RowCopyOps kBaseline, kAvx2, kAvx512;
};

}  // namespace briskgemm
