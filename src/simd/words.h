// Vectors of 16-bit numbers, for *.simd.cc files.
#pragma once

#include "simd/lanes.h"

namespace briskgemm {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces): each build needs its own copy.

// Half a vector of bytes.
using HalfBytes = Vector<u8, kVectorBytes / 2>;

inline Vector<i16> to_words(HalfBytes bytes) {
#if defined(__AVX512F__)
  return as<Vector<i16>>(_mm512_cvtepu8_epi16(as<__m256i>(bytes)));
#elif defined(__AVX2__)
  return as<Vector<i16>>(_mm256_cvtepu8_epi16(as<__m128i>(bytes)));
#elif defined(__aarch64__)
  return as<Vector<i16>>(vmovl_u8(bytes));
#else
  return __builtin_convertvector(bytes, Vector<i16>);
#endif
}

// As add_pair_products(), but a product may need all 32 bits.
inline Vector<u32> add_word_products(Vector<i16> a, Vector<i16> b) {
#ifdef __x86_64__
  return as<Vector<u32>>(add_pair_products(a, b));
#else
  const int32x4_t low = vmull_s16(vget_low_s16(a), vget_low_s16(b));
  return as<Vector<u32>>(vpaddq_s32(low, vmull_high_s16(a, b)));
#endif
}

}  // namespace
}  // namespace briskgemm
