// Runs a call in the floating-point modes that a host may have set.
#pragma once

#include <gtest/gtest.h>
#include <cfenv>
#include <functional>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace briskgemm::test {

inline constexpr int kRoundings[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};

inline void flush_subnormals() {
#ifdef __x86_64__
  _mm_setcsr(_mm_getcsr() | 0x8040);
#else
  asm volatile("mrs x0, fpcr; orr x0, x0, #1 << 24; msr fpcr, x0" : : : "x0");
#endif
}

// Also flushes subnormals, and expects that `call` leaves the rounding as it was.
inline void run_with_rounding(int rounding, const std::function<void()>& call) {
  std::fenv_t saved;
  std::fegetenv(&saved);
  std::fesetround(rounding);
  flush_subnormals();
  EXPECT_NO_THROW(call());
  const int rounding_afterwards = std::fegetround();
  std::fesetenv(&saved);
  EXPECT_EQ(rounding_afterwards, rounding);
}

}  // namespace briskgemm::test
