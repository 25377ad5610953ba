#pragma once

#include "base/kernel.h"

namespace briskgemm {

// The kernel for `key`: generated on first use and kept, or portable where code can't be mapped.
// Takes no lock, so it is safe across fork.
Kernel find_kernel(KernelKey key);

// False once the host has refused to map a kernel.
bool generates_code();

}  // namespace briskgemm
