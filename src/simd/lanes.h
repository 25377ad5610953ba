// Vector primitives beyond simd/vector.h, under the same rules. Intrinsics stand only where the
// compilers make poor code of the generic form.
#pragma once

#include <type_traits>

#include "simd/vector.h"

namespace briskgemm {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces): each build needs its own copy.

using Floats = Vector<float>;
using Ints = Vector<i32>;

template <class V>
using LaneOf = std::remove_cvref_t<decltype(V{}[0])>;

template <class V>
inline constexpr int kCountOf = sizeof(V) / sizeof(LaneOf<V>);

// 0, 1, 2, ...
inline Ints lane_numbers() {
  return []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return Ints{kIndex...};
  }(std::make_integer_sequence<int, kLanes>{});
}

// kCount lanes from kFirst on.
template <int kFirst, int kCount, class V>
auto slice(V value) {
  return [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return Vector<LaneOf<V>, kCount>{__builtin_shufflevector(value, value, (kFirst + kIndex)...)};
  }(std::make_integer_sequence<int, kCount>{});
}

// The lanes of `low`, then those of `high`.
template <class V>
auto join(V low, V high) {
  using Joined = Vector<LaneOf<V>, 2 * kCountOf<V>>;
#ifdef __AVX512F__
  if constexpr (sizeof(V) == 32) {
    return as<Joined>(
        _mm512_inserti32x8(_mm512_castsi256_si512(as<__m256i>(low)), as<__m256i>(high), 1));
  }
#endif
#ifdef __AVX2__
  if constexpr (sizeof(V) == 16) {
    return as<Joined>(_mm256_set_m128i(as<__m128i>(high), as<__m128i>(low)));
  }
#endif
  return [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) -> Joined {
    return __builtin_shufflevector(low, high, kIndex...);
  }(std::make_integer_sequence<int, 2 * kCountOf<V>>{});
}

// Folds the lanes with `combine`, which takes vectors of any width and numbers.
template <class V, class Combine>
auto reduce(V value, Combine combine) {
  constexpr int kHalf = kCountOf<V> / 2;
  if constexpr (kHalf > 2) {
    return reduce(combine(slice<0, kHalf>(value), slice<kHalf, kHalf>(value)), combine);
  } else {
    value = combine(value, __builtin_shufflevector(value, value, 2, 3, 0, 1));
    return combine(value, __builtin_shufflevector(value, value, 1, 0, 3, 2))[0];
  }
}

// Extends kLanes integers to 32 bits.
template <class T>
Ints widen(Vector<T, kLanes> value) {
  if constexpr (sizeof(T) < 4) {
    [[maybe_unused]] constexpr bool kSigned = std::is_signed_v<T>;
#if defined(__AVX512F__)
    if constexpr (sizeof(T) == 1) {
      const auto x = as<__m128i>(value);
      return as<Ints>(kSigned ? _mm512_cvtepi8_epi32(x) : _mm512_cvtepu8_epi32(x));
    } else {
      const auto x = as<__m256i>(value);
      return as<Ints>(kSigned ? _mm512_cvtepi16_epi32(x) : _mm512_cvtepu16_epi32(x));
    }
#elif defined(__AVX2__)
    if constexpr (sizeof(T) == 1) {
      const __m128i x = _mm_cvtsi64_si128(as<i64>(value));
      return as<Ints>(kSigned ? _mm256_cvtepi8_epi32(x) : _mm256_cvtepu8_epi32(x));
    } else {
      const auto x = as<__m128i>(value);
      return as<Ints>(kSigned ? _mm256_cvtepi16_epi32(x) : _mm256_cvtepu16_epi32(x));
    }
#elif defined(__aarch64__)
    if constexpr (sizeof(T) == 1) {
      // A table lookup gives 0 for an index of 255. A signed byte goes to the top of its lane.
      const auto order = kSigned ? (lane_numbers() << 24) + 0xffffff : lane_numbers() - 256;
      const auto x = as<uint8x16_t>(splat(as<u32>(value)));
      return as<Ints>(vqtbl1q_u8(x, as<uint8x16_t>(order))) >> (kSigned ? 24 : 0);
    } else {
      return kSigned ? as<Ints>(vmovl_s16(as<int16x4_t>(value)))
                     : as<Ints>(vmovl_u16(as<uint16x4_t>(value)));
    }
#endif
  }
  return __builtin_convertvector(value, Ints);
}

// Extends 16 bytes to 16 bits each. It is for builds whose vectors hold at least 32 bytes.
template <class Words>
Words widen_bytes(const u8* from) {
#ifdef __AVX2__
  return as<Words>(_mm256_cvtepu8_epi16(load<__m128i>(from)));
#else
  return __builtin_convertvector(load<Vector<u8, 16>>(from), Words);
#endif
}

// Half a vector of floats, as a whole one of doubles.
inline Vector<double> to_doubles(Vector<float, kLanes / 2> value) {
#ifdef __aarch64__
  return vcvt_f64_f32(value);
#else
  return __builtin_convertvector(value, Vector<double>);
#endif
}

// Rounds to nearest even. NaN and all that is out of range give INT_MIN.
inline Ints to_ints(Floats value) {
#if defined(__AVX512F__)
  return as<Ints>(_mm512_cvtps_epi32(value));
#elif defined(__AVX2__)
  return as<Ints>(_mm256_cvtps_epi32(value));
#elif defined(__x86_64__)
  return as<Ints>(_mm_cvtps_epi32(value));
#else
  return vbslq_s32(vcltq_f32(value, splat(0x1p31F)), vcvtnq_s32_f32(value), splat(INT32_MIN));
#endif
}

// Keeps the low bits of each lane.
template <class T>
Vector<T, kLanes> narrow(Ints value) {
#ifdef __AVX512F__
  if constexpr (sizeof(T) == 1) {
    return as<Vector<T, kLanes>>(_mm512_cvtepi32_epi8(as<__m512i>(value)));
  }
#elif defined(__aarch64__)
  if constexpr (sizeof(T) == 1) {
    const int16x4_t words = vmovn_s32(value);
    const int8x8_t bytes = vmovn_s16(vcombine_s16(words, words));
    return as<Vector<T, kLanes>>(vget_lane_u32(as<uint32x2_t>(bytes), 0));
  }
#endif
  if constexpr (sizeof(T) == 1) {
    return __builtin_convertvector(narrow<u16>(value), Vector<T, kLanes>);
  }
  return __builtin_convertvector(value, Vector<T, kLanes>);
}

// The elements from `start` to the next vector boundary: 1 to kLanes. A vector that straddles two
// cache lines costs twice as much, so long loops begin there.
template <class T>
i64 to_boundary(const T* start) {
  return kLanes - static_cast<i64>(reinterpret_cast<std::uintptr_t>(start) / sizeof(T) % kLanes);
}

// to[i] = f(from[i]), where `convert` does f on a vector of kLanes elements. The first and last
// vectors overlap the others, and are read beforehand so that `to` may be `from`.
template <class From, class To, class Convert>
[[gnu::always_inline]] inline void map(const From* from, To* to, i64 count, Convert convert) {
  using In = Vector<From, kLanes>;
  if (count < kLanes) {
    if (count <= 0) return;
    store_first(to, convert(load_first<In>(from, count * sizeof(From))), count * sizeof(To));
    return;
  }
  const i64 end = count - kLanes;
  const auto first = convert(load<In>(from));
  const auto last = convert(load<In>(from + end));
  const i64 start = sizeof(From) > sizeof(To) ? to_boundary(from) : to_boundary(to);
#pragma GCC unroll 2
  for (i64 i = start; i < end; i += kLanes) store(to + i, convert(load<In>(from + i)));
  store(to, first);
  store(to + end, last);
}

}  // namespace
}  // namespace briskgemm
