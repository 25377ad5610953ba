#pragma once

#include "kernel/contract.h"
#include "os/executable_memory.h"  // For code_is_refused().

namespace briskgemm {

// The kernel for `key`: generated on first use and kept, or portable while code can't be mapped.
// Null if it is then a key for generated kernels only. Takes no lock, so it is safe across fork.
Kernel find_kernel(KernelKey key);

}  // namespace briskgemm
