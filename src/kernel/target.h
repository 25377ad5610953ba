// What the CPU offers, and the target chosen from it.
#pragma once

#include "briskgemm/target.h"

namespace briskgemm {

// The forced target, else the environment's, else the CPU's best. One atomic load.
Target selected_target();

// Why selected_target() is what it is.
const char* selection_reason();

// Picks the build of a *.simd.cc file that suits `target`. Ops is a struct of function pointers
// that declares `static const Ops kBaseline, kAvx2, kAvx512`; see simd.h.
template <class Ops>
const Ops& simd_ops([[maybe_unused]] Target target = selected_target()) {
#ifdef __x86_64__
  if (target == Target::kAvx512Vnni || target == Target::kAvx512) return Ops::kAvx512;
  if (target != Target::kPortable) return Ops::kAvx2;
#endif
  return Ops::kBaseline;
}

}  // namespace briskgemm
