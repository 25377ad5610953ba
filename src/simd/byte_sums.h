// For *.simd.cc files.
#pragma once

#include "simd/lanes.h"

namespace briskgemm {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces): each build needs its own copy.

// Lanes that add up to the sum of the bytes.
inline Ints byte_sums(Vector<u8> bytes) {
#if defined(__AVX512F__)
  return as<Ints>(_mm512_sad_epu8(as<__m512i>(bytes), __m512i{}));
#elif defined(__AVX2__)
  return as<Ints>(_mm256_sad_epu8(as<__m256i>(bytes), __m256i{}));
#elif defined(__aarch64__)
  return as<Ints>(vpaddlq_u16(vpaddlq_u8(bytes)));
#else
  const BytePairs halves = unsigned_pairs(bytes);
  return add_pair_products(halves.even + halves.odd, splat<i16>(1));
#endif
}

}  // namespace
}  // namespace briskgemm
