#pragma once

#include "base/numbers.h"

namespace briskgemm {

// XXH64 with seed 0, for a positive multiple of 32 bytes.
u64 checksum(const u8* data, i64 bytes);

}  // namespace briskgemm
