#pragma once

#include "kernel/contract.h"

namespace briskgemm {

// A kernel in plain C++ that takes any key. So it can also stand in for a generated kernel at any
// point of a call, which is what the wider builds are for.
struct PortableKernel {
  Kernel run;

  static const PortableKernel kBaseline, kAvx2, kAvx512;
};

}  // namespace briskgemm
