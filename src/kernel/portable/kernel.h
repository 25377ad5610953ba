#pragma once

#include "kernel/contract.h"

namespace briskgemm {

// A kernel in plain C++ that takes any key that is not for generated kernels only. The wider builds
// serve hosts that refuse executable memory.
struct PortableKernel {
  Kernel run;

  static const PortableKernel kBaseline, kAvx2, kAvx512;
};

}  // namespace briskgemm
