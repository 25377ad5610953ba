// The conversions of briskgemm/detail/half.h on vectors, for *.simd.cc files.
#pragma once

#include "briskgemm/detail/half.h"
#include "simd/lanes.h"

namespace briskgemm {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces): each build needs its own copy.

using Halves = Vector<u16, kLanes>;

// A loop that the compiler turns back into vector instructions.
template <class Result, class V, class Convert>
[[gnu::always_inline]] inline Result each_lane(V value, Convert convert) {
  LaneOf<V> from[kLanes];
  LaneOf<Result> to[kLanes];
  store(from, value);
#pragma GCC unroll 1
  for (int i = 0; i < kLanes; ++i) to[i] = convert(from[i]);
  return load<Result>(to);
}

inline Halves to_halves(Floats value) {
#ifdef __F16C__
#ifdef __AVX512F__
  auto halves = _mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT);
#else
  auto halves = _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT);
#endif
  asm("" : "+v"(halves));  // Converting straight to memory is slower on Zen.
  return as<Halves>(halves);
#elif defined(__aarch64__)
  return as<Halves>(vcvt_f16_f32(value));
#else
  return each_lane<Halves>(value, [](float x) { return detail::to_half(x, true); });
#endif
}

inline Floats from_halves(Halves value) {
#if defined(__AVX512F__)
  return _mm512_cvtph_ps(as<__m256i>(value));
#elif defined(__F16C__)
  return _mm256_cvtph_ps(as<__m128i>(value));
#elif defined(__aarch64__)
  return vcvt_f32_f16(as<float16x4_t>(value));
#else
  return each_lane<Floats>(value, [](u16 x) { return detail::from_half(x); });
#endif
}

inline Halves to_bfloat16s(Floats value, bool ties_to_even) {
  return narrow<u16>(
      each_lane<Ints>(value, [=](float x) -> i32 { return detail::to_bfloat16(x, ties_to_even); }));
}

}  // namespace
}  // namespace briskgemm
