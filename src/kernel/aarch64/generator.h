#pragma once

#include <vector>

#include "kernel/key.h"

namespace briskgemm::aarch64 {

// The position-independent machine code of the kernel for `key`.
std::vector<u8> generate(KernelKey key);

}  // namespace briskgemm::aarch64
