// Narrows 32-bit lanes to bytes with saturation, for *.simd.cc files.
#pragma once

#include "simd/lanes.h"

namespace briskgemm {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces): each build needs its own copy.

// x86's packs work within 16 bytes, and so leave their four sources interleaved. This sorts them.
template <int... kIndex>
Vector<u8> in_source_order(Ints packed, std::integer_sequence<int, kIndex...> /*indices*/) {
  constexpr int kParts = kLanes / 4;
  return as<Vector<u8>>(
      __builtin_shufflevector(packed, packed, (kIndex % kParts * 4 + kIndex / kParts)...));
}

// clamp(x + offset, 0, 255) for each lane x of a, then of b, c and d. `offset` is the same number,
// from 0 to 255, in all its lanes.
inline Vector<u8> saturate_to_bytes(Ints a, Ints b, Ints c, Ints d, Vector<i16> offset) {
#ifdef __x86_64__
#if defined(__AVX512F__)
#define BRISKGEMM_INTRINSIC(name) _mm512_##name
  using Packed = __m512i;
#elif defined(__AVX2__)
#define BRISKGEMM_INTRINSIC(name) _mm256_##name
  using Packed = __m256i;
#else
#define BRISKGEMM_INTRINSIC(name) _mm_##name
  using Packed = __m128i;
#endif
  const auto words = [&](Ints low, Ints high) {
    const Packed packed = BRISKGEMM_INTRINSIC(packs_epi32)(as<Packed>(low), as<Packed>(high));
    return BRISKGEMM_INTRINSIC(adds_epi16)(packed, as<Packed>(offset));
  };
  const auto bytes = as<Ints>(BRISKGEMM_INTRINSIC(packus_epi16)(words(a, b), words(c, d)));
  return in_source_order(bytes, std::make_integer_sequence<int, kLanes>{});
#undef BRISKGEMM_INTRINSIC
#else
  const auto words = [&](Ints low, Ints high) {
    return vqaddq_s16(vqmovn_high_s32(vqmovn_s32(low), high), offset);
  };
  return vqmovun_high_s16(vqmovun_s16(words(a, b)), words(c, d));
#endif
}

}  // namespace
}  // namespace briskgemm
