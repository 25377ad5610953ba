#pragma once

#include "kernel/contract.h"

namespace briskgemm {

// The kernel for `key`: generated on first use and kept, or portable while code can't be mapped.
// Takes no lock, so it is safe across fork.
Kernel find_kernel(KernelKey key);

}  // namespace briskgemm
