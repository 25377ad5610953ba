// Runs a call in the floating-point modes that a host may have set.
#pragma once

#include <gtest/gtest.h>
#include <cfenv>
#include <cstdint>
#include <functional>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace briskgemm::test {

inline constexpr int kRoundings[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};

// Returns whether they were flushed before.
inline bool flush_subnormals(bool flushes) {
#ifdef __x86_64__
  constexpr unsigned kFlushing = 0x8040;
  const unsigned before = _mm_getcsr();
  _mm_setcsr(flushes ? before | kFlushing : before & ~kFlushing);
#else
  constexpr std::uint64_t kFlushing = 1 << 24;
  std::uint64_t before = 0;
  asm volatile("mrs %0, fpcr" : "=r"(before));
  asm volatile("msr fpcr, %0" : : "r"(flushes ? before | kFlushing : before & ~kFlushing));
#endif
  return (before & kFlushing) != 0;
}

// Also flushes subnormals, and expects that `call` leaves both settings as they were. It doesn't
// use fesetenv, which in mingw-w64 fails to restore them.
inline void run_with_rounding(int rounding, const std::function<void()>& call) {
  std::fesetround(rounding);
  flush_subnormals(true);
  EXPECT_NO_THROW(call());
  const int rounding_afterwards = std::fegetround();
  std::fesetround(FE_TONEAREST);
  EXPECT_TRUE(flush_subnormals(false));
  EXPECT_EQ(rounding_afterwards, rounding);
}

}  // namespace briskgemm::test
