#pragma once

#include "simd/float_environment.h"

namespace briskgemm {

// Makes the compiler treat `value` as read and written here.
template <class T>
[[gnu::always_inline]] inline void pin(T& value) {
  asm volatile("" : "+m"(value));
}

// compute(arguments...), in the default floating-point environment. Compilers don't know that
// arithmetic depends on the environment, and could move it out of a guarded scope. So the values
// that go in and come out are pinned inside.
template <class Compute, class... Arguments>
[[gnu::always_inline]] inline auto in_default_environment(Compute compute, Arguments... arguments) {
  const DefaultFloatEnvironment environment;
  (pin(arguments), ...);
  auto result = compute(arguments...);
  pin(result);
  return result;
}

}  // namespace briskgemm
