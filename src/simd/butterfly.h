// For *.simd.cc files.
#pragma once

#include "simd/lanes.h"

namespace briskgemm {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces): each build needs its own copy.

// Turns a and b into a + b and a - b. Zen has separate units for adding and for multiplying, so the
// difference is taken as a - 1 * b, which has the same bits.
class Butterfly {
 public:
#if defined(__x86_64__) && defined(__FMA__)
  Butterfly() {
    asm("" : "+v"(one_));  // Or the compiler would turn it back into a subtraction.
  }
#endif

  [[gnu::always_inline]] void operator()(Floats& a, Floats& b) const {
    const Floats sum = a + b;
#if defined(__AVX512F__)
    b = _mm512_fnmadd_ps(one_, b, a);
#elif defined(__x86_64__) && defined(__FMA__)
    b = _mm256_fnmadd_ps(one_, b, a);
#else
    b = a - b;
#endif
    a = sum;
  }

 private:
  [[maybe_unused]] Floats one_ = splat(1.0F);
};

}  // namespace
}  // namespace briskgemm
