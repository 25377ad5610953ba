#pragma once

#include "kernel/contract.h"

namespace briskgemm {

// An index of `bits` bits that depends on all of `value`.
inline u64 hash_bits(u64 value, int bits) { return value * 0x9e3779b97f4a7c15 >> (64 - bits); }

// The kernel for `key`: generated on first use and kept, or portable while code can't be mapped.
// Takes no lock, so it is safe across fork.
Kernel find_kernel(KernelKey key);

}  // namespace briskgemm
