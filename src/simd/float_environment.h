#pragma once

#include "base/numbers.h"

namespace briskgemm {

// Runs a scope in the default floating-point environment: rounding to nearest, subnormals kept and
// no traps. A host that links with -ffast-math, or flushes subnormals for speed, has another, which
// would change our results. The caller's settings come back when the scope ends.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() : callers_(read()) {
    if (is_changed()) [[unlikely]] {
      write(kDefault);
    }
  }

  ~DefaultFloatEnvironment() {
    if (is_changed()) [[unlikely]] {
      write(callers_);
    }
  }

  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;

 private:
  bool is_changed() const { return (callers_ & kSettings) != kDefault; }

#if defined(__x86_64__)
  using Register = u32;
  static constexpr Register kSettings = 0xffc0;  // The other bits of MXCSR record past events.
  static constexpr Register kDefault = 0x1f80;

  static Register read() {
    Register value = 0;
    asm volatile("stmxcsr %0" : "=m"(value));
    return value;
  }
  static void write(Register value) { asm volatile("ldmxcsr %0" : : "m"(value) : "memory"); }
#elif defined(__aarch64__)
  using Register = u64;
  static constexpr Register kSettings = ~Register{0};
  static constexpr Register kDefault = 0;

  static Register read() {
    Register value = 0;
    asm volatile("mrs %0, fpcr" : "=r"(value));
    return value;
  }
  static void write(Register value) { asm volatile("msr fpcr, %0" : : "r"(value) : "memory"); }
#else
#error "BriskGEMM runs on x86-64 and AArch64"
#endif

  Register callers_;
};

}  // namespace briskgemm
