// The builds of each *.simd.cc file; simd/vector.h has the rules for such files.
#pragma once

#include "base/numbers.h"

namespace briskgemm {

enum class VectorBuild : u8 { kBaseline, kAvx2, kAvx512 };

// Ops is a struct of function pointers that declares `static const Ops kBaseline, kAvx2, kAvx512`.
template <class Ops>
const Ops& ops_of([[maybe_unused]] VectorBuild build) {
#ifdef __x86_64__
  if (build == VectorBuild::kAvx512) return Ops::kAvx512;
  if (build == VectorBuild::kAvx2) return Ops::kAvx2;
#endif
  return Ops::kBaseline;
}

}  // namespace briskgemm
