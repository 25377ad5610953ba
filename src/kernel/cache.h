#pragma once

#include "kernel/contract.h"

namespace briskgemm {

// The kernel for `key`: generated on first use and kept, or portable where code can't be mapped.
// Null if it is then a key for generated kernels only. Takes no lock, so it is safe across fork.
Kernel find_kernel(KernelKey key);

}  // namespace briskgemm
