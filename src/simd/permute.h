// Lanes chosen and tested at run time, for *.simd.cc files.
#pragma once

#include "simd/lanes.h"

namespace briskgemm {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces): each build needs its own copy.

// Whether permute() is one instruction.
inline constexpr bool kHasPermute = kVectorBytes >= 32;

// Lane i of the result is lane order[i] of `value`.
inline Ints permute(Ints value, Ints order) {
#if defined(__AVX512F__)
  return as<Ints>(_mm512_permutexvar_epi32(as<__m512i>(order), as<__m512i>(value)));
#elif defined(__AVX2__)
  return as<Ints>(_mm256_permutevar8x32_epi32(as<__m256i>(value), as<__m256i>(order)));
#else
  Ints permuted{};
  for (int i = 0; i < kLanes; ++i) permuted[i] = value[order[i]];
  return permuted;
#endif
}

// Whether any lane is not 0.
inline bool any_lane(Ints lanes) {
#if defined(__AVX512F__)
  return _mm512_test_epi32_mask(as<__m512i>(lanes), as<__m512i>(lanes)) != 0;
#elif defined(__AVX2__)
  return _mm256_testz_si256(as<__m256i>(lanes), as<__m256i>(lanes)) == 0;
#elif defined(__aarch64__)
  return vmaxvq_u32(as<uint32x4_t>(lanes)) != 0;
#else
  return reduce(lanes, [](auto a, auto b) { return a | b; }) != 0;
#endif
}

}  // namespace
}  // namespace briskgemm
