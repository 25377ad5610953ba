#pragma once

#include <vector>

#include "kernel/contract.h"

namespace briskgemm {

// The position-independent machine code of the kernel for `key`.
std::vector<u8> generate_kernel(KernelKey key);

}  // namespace briskgemm
