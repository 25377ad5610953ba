#pragma once

#include "base/numbers.h"

namespace briskgemm {

// One core's data caches. They steer blocking and never change a result.
struct alignas(8) CacheSizes {
  i32 l1_bytes;
  i32 l2_bytes;
};

// One atomic load after the first call.
CacheSizes cache_sizes();

}  // namespace briskgemm
