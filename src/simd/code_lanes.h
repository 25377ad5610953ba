// Vector primitives for rows of small unsigned codes, for *.simd.cc files. Codes of 4 or 2 bits
// share bytes, the first code in the lowest bits.
#pragma once

#include "simd/fused.h"
#include "simd/half_lanes.h"
#include "simd/shuffle.h"

namespace briskgemm {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces): each build needs its own copy.

// The bytes of kLanes codes.
template <int kBits>
using PackedCodes = Vector<u8, kLanes * kBits / 8>;

// The values of kLanes codes, in an order that in_code_order() undoes.
template <int kBits>
Floats codes_as_floats(PackedCodes<kBits> packed) {
  if constexpr (kBits == 8) {
    return __builtin_convertvector(widen<u8>(packed), Floats);
  } else {
    constexpr int kMask = (1 << kBits) - 1;
    // Every lane gets all the codes, or half of them if they don't fit.
    Ints words;
    Ints shifts = lane_numbers() * kBits;
    if constexpr (sizeof packed == 8) {
      words = as<Ints>(splat(as<i64>(packed)));
      shifts = (lane_numbers() >> 1) * kBits;
    } else if constexpr (sizeof packed == 4) {
      words = splat(as<i32>(packed));
    } else if constexpr (sizeof packed == 2) {
      words = as<Ints>(splat(as<i16>(packed)));
    } else {
      words = splat<i32>(packed[0]);
    }
    // A permutation ignores the upper bits of its index, so it both masks and converts.
    [[maybe_unused]] const Floats values = __builtin_convertvector(lane_numbers() & kMask, Floats);
#if defined(__AVX512F__)
    const auto index = as<__m512i>(words >> shifts);
    if constexpr (kBits == 2) return _mm512_permutevar_ps(values, index);
    return _mm512_permutexvar_ps(index, values);
#elif defined(__AVX2__)
    if constexpr (kBits == 2) return _mm256_permutevar_ps(values, as<__m256i>(words >> shifts));
    return __builtin_convertvector((words >> shifts) & kMask, Floats);
#elif defined(__aarch64__)
    return __builtin_convertvector((words >> shifts) & kMask, Floats);
#else
    // SSE2 can't shift its lanes by different counts, but it can scale them.
    const Floats units = 1.0F / __builtin_convertvector(splat(1) << shifts, Floats);
    return __builtin_convertvector(words & (splat(kMask) << shifts), Floats) * units;
#endif
  }
}

template <int kBits>
Floats in_code_order(Floats values) {
  if constexpr (kBits == 4 && kLanes == 16) {
    return shuffle(values, values, [](int i) { return i % 8 * 2 + i / 8; });
  }
  return values;
}

// Packs codes that have a byte each.
template <int kBits>
auto pack_codes(Vector<u8> codes) {
  if constexpr (kBits == 8) {
    return codes;
  } else if constexpr (kBits == 4) {
    const auto pairs = as<Vector<u16>>(codes);
    return __builtin_convertvector(pairs | pairs >> 4, Vector<u8, 2 * kLanes>);
  } else {
    auto fours = as<Ints>(codes);
    fours |= fours >> 6;
    return narrow<u8>(fours | fours >> 12);
  }
}

// One number to FP16, by the CPU's instruction where there is one.
inline u16 half_bits(float value) {
#ifdef __F16C__
  return _mm_extract_epi16(_mm_cvtps_ph(_mm_set1_ps(value), _MM_FROUND_TO_NEAREST_INT), 0);
#elif defined(__aarch64__)
  return to_halves(splat(value))[0];
#else
  return detail::to_half(value, true);
#endif
}

inline float round_to_half(float value) {
#ifdef __F16C__
  return _mm_cvtph_ps(_mm_cvtps_ph(_mm_set1_ps(value), _MM_FROUND_TO_NEAREST_INT))[0];
#elif defined(__aarch64__)
  return from_halves(to_halves(splat(value)))[0];
#else
  return detail::from_half(half_bits(value));
#endif
}

// Two numbers, each in every lane.
struct SplatPair {
  Floats first, second;
};

inline SplatPair splat_two_halves(const void* from) {
#if defined(__F16C__) || defined(__aarch64__)
  const Floats both = from_halves(as<Halves>(Vector<i32, kLanes / 2>{} + load<i32>(from)));
  return {shuffle(both, both, [](int i) { return i & ~1; }),
          shuffle(both, both, [](int i) { return i | 1; })};
#else
  const auto halves = load<Vector<u16, 2>>(from);
  return {splat(detail::from_half(halves[0])), splat(detail::from_half(halves[1]))};
#endif
}

}  // namespace
}  // namespace briskgemm
