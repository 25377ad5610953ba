// A fence against one habit of the optimizer, for *.simd.cc files.
#pragma once

#include <type_traits>

namespace briskgemm {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces): each build needs its own copy.

// Returns `value` in a register, and hides from the compiler how it was made. Otherwise g++ takes
// an address apart into terms that each need a register, and a broadcast load into two
// instructions.
template <class T>
[[gnu::always_inline]] inline T opaque(T value) {
  if constexpr (std::is_integral_v<T>) {  // NOLINT(bugprone-branch-clone): the constraints differ.
    asm("" : "+r"(value));
  } else {
#ifdef __x86_64__
    asm("" : "+v"(value));
#elif defined(__aarch64__)
    asm("" : "+w"(value));
#endif
  }
  return value;
}

}  // namespace
}  // namespace briskgemm
