// a * b + c, rounded once, for *.simd.cc files. It never calls the C library, whose fmaf is wrong
// on some systems.
#pragma once

#include "simd/lanes.h"

namespace briskgemm {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces): each build needs its own copy.

#if defined(__x86_64__) && !defined(__FMA__)

// Whether fused_multiply_add() is one instruction.
inline constexpr bool kHasFusedMultiplyAdd = false;

// For the lower two lanes. A double holds the product exactly, but rounding the sum to a double and
// then to a float could differ from rounding it once. It can't if an inexact double is made odd.
inline __m128 fuse_in_doubles(__m128 a, __m128 b, __m128 c) {
  const __m128d product = _mm_cvtps_pd(a) * _mm_cvtps_pd(b);
  const __m128d addend = _mm_cvtps_pd(c);
  const __m128d sum = product + addend;
  // What the sum has lost, exactly. It is NaN if the sum isn't finite, and then compares false.
  const __m128d addend_part = sum - product;
  const __m128d error = (product - (sum - addend_part)) + (addend - addend_part);
  const auto is_inexact = as<Vector<u64>>(error * error > 0) >> 63;
  const auto is_too_large = as<Vector<u64>>(error * sum < 0) >> 63;
  return _mm_cvtpd_ps(as<__m128d>((as<Vector<u64>>(sum) - is_too_large) | is_inexact));
}

// Inlining it would only add code.
[[gnu::noinline]] inline Floats fused_multiply_add(Floats a, Floats b, Floats c) {
  const auto upper = [](Floats x) { return _mm_movehl_ps(x, x); };
  return _mm_movelh_ps(fuse_in_doubles(a, b, c), fuse_in_doubles(upper(a), upper(b), upper(c)));
}

inline float fused_multiply_add(float a, float b, float c) {
  return fuse_in_doubles(splat(a), splat(b), splat(c))[0];
}

#else

inline constexpr bool kHasFusedMultiplyAdd = true;

inline float fused_multiply_add(float a, float b, float c) {
#ifdef __FMA__
  // qemu 7.2 reads 16 bytes for this instruction's memory operand, so it must not get one.
  asm("" : "+v"(a), "+v"(b));
#endif
  return __builtin_fmaf(a, b, c);
}

// For vectors of any width.
template <class V>
V fused_multiply_add(V a, V b, V c) {
#ifdef __AVX512F__
  if constexpr (sizeof(V) == 64) return _mm512_fmadd_ps(a, b, c);
#endif
#ifdef __FMA__
  if constexpr (sizeof(V) == 32) return _mm256_fmadd_ps(a, b, c);
  if constexpr (sizeof(V) == 16) return _mm_fmadd_ps(a, b, c);
#else
  return vfmaq_f32(c, a, b);
#endif
}

#endif

}  // namespace
}  // namespace briskgemm
