// Vectors for *.simd.cc files, which are written once and compiled once per vector width.
//
// Such a file exports one table of function pointers, `const Ops Ops::BRISKGEMM_SIMD = {...}`, and
// simd_ops() picks a build at run time. All else in it must have internal linkage or be inlined, or
// the linker could hand AVX-512 code to an older CPU. So keep checks and containers out of it.
#pragma once

#include <cstring>
#include <utility>
#ifdef __x86_64__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "base/numbers.h"

namespace briskgemm {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces): each build needs its own copy.

#if defined(__AVX512F__)
inline constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
inline constexpr int kVectorBytes = 32;
#else
inline constexpr int kVectorBytes = 16;
#endif

// Callers size their buffers for the width that a build is named after. cmake/flags.cmake sees to
// it that no flag of a host project gives a build other instructions than its own.
#ifdef BRISKGEMM_VECTOR_BYTES
static_assert(kVectorBytes == BRISKGEMM_VECTOR_BYTES, "a compiler flag changed the vector width");
#endif

// 32-bit lanes in a vector.
inline constexpr int kLanes = kVectorBytes / 4;

template <class T, int N>
struct VectorOf {
  typedef T Type __attribute__((vector_size(N * sizeof(T))));  // NOLINT(modernize-use-using)
};

template <class T, int N = kVectorBytes / sizeof(T)>
using Vector = typename VectorOf<T, N>::Type;

// A value at any address, among values of any type. With memcpy in its place, g++ would take 16
// bytes for two integers, and keep them on the stack.
template <class V>
struct [[gnu::packed, gnu::may_alias]] Unaligned {
  V value;
};

template <class V>
V load(const void* from) {
  return static_cast<const Unaligned<V>*>(from)->value;
}

template <class V>
void store(void* to, V value) {
  static_cast<Unaligned<V>*>(to)->value = value;
}

template <class To, class From>
To as(From value) {
  static_assert(sizeof(To) == sizeof(From));
  return load<To>(&value);
}

template <class T>
Vector<T> splat(T value) {
  return value - Vector<T>{};  // Subtraction keeps the sign of -0.0f.
}

// Copies up to 2 * kMove bytes with two overlapping moves, which beat a call to memcpy.
template <int kMove = 32>
[[gnu::always_inline]] inline void copy_few(void* to, const void* from, i64 bytes) {
  if (bytes >= kMove) {
    const i64 rest = bytes - kMove;
    std::memcpy(to, from, kMove);
    std::memcpy(static_cast<u8*>(to) + rest, static_cast<const u8*>(from) + rest, kMove);
  } else if constexpr (kMove > 1) {
    copy_few<kMove / 2>(to, from, bytes);
  }
}

#ifdef __AVX512F__
inline u64 first_bits(i64 count) { return count >= 64 ? ~u64{0} : (u64{1} << count) - 1; }
#endif

// Reads `bytes` (0 to sizeof(V)) and no more; the rest of the result is zero.
template <class V>
V load_first(const void* from, i64 bytes) {
#ifdef __AVX512F__
  if constexpr (sizeof(V) == 64) return as<V>(_mm512_maskz_loadu_epi8(first_bits(bytes), from));
  if constexpr (sizeof(V) == 32) return as<V>(_mm256_maskz_loadu_epi8(first_bits(bytes), from));
  if constexpr (sizeof(V) == 16) return as<V>(_mm_maskz_loadu_epi8(first_bits(bytes), from));
#endif
  if (bytes >= i64{sizeof(V)}) return load<V>(from);
  V value{};
  copy_few<sizeof(V) / 2>(&value, from, bytes);
  return value;
}

// Writes the first `bytes` (0 to sizeof(V)) of `value`.
template <class V>
void store_first(void* to, V value, i64 bytes) {
#ifdef __AVX512F__
  const u64 mask = first_bits(bytes);
  if constexpr (sizeof(V) == 64) return _mm512_mask_storeu_epi8(to, mask, as<__m512i>(value));
  if constexpr (sizeof(V) == 32) return _mm256_mask_storeu_epi8(to, mask, as<__m256i>(value));
  if constexpr (sizeof(V) == 16) return _mm_mask_storeu_epi8(to, mask, as<__m128i>(value));
#endif
  if (bytes >= i64{sizeof(V)}) return store(to, value);
  copy_few<sizeof(V) / 2>(to, &value, bytes);
}

// All ones in the first `count` bytes, and zeros in the rest.
inline Vector<u8> first_bytes(i64 count) {
  Vector<u8> numbers;
  for (int i = 0; i < kVectorBytes; ++i) numbers[i] = i;
  return as<Vector<u8>>(numbers < static_cast<u8>(count));
}

// Work on numbers and on vectors. Like x86's instructions, they give `b` if either is NaN.
template <class V>
V lesser(V a, V b) {
  return a < b ? a : b;
}

template <class V>
V greater(V a, V b) {
  return a > b ? a : b;
}

// Bytes as 16-bit numbers: those at even places, and those at odd ones.
struct BytePairs {
  Vector<i16> even, odd;
};

template <class V>
BytePairs unsigned_pairs(V bytes) {
  const auto words = as<Vector<u16>>(bytes);
  return {as<Vector<i16>>(words & 0xff), as<Vector<i16>>(words >> 8)};
}

inline BytePairs signed_pairs(const u8* bytes) {
  return {as<Vector<i16>>(load<Vector<u16>>(bytes) << 8) >> 8, load<Vector<i16>>(bytes) >> 8};
}

// a[2i] * b[2i] + a[2i + 1] * b[2i + 1] in 32-bit lanes, for vectors of any width that hold signed
// 16-bit numbers. Each product must fit 16 bits.
template <class Words, class Sums = Vector<i32, sizeof(Words) / 4>>
Sums add_pair_products(Words a, Words b) {
#ifdef __x86_64__
  if constexpr (sizeof a == 16) return as<Sums>(_mm_madd_epi16(as<__m128i>(a), as<__m128i>(b)));
#endif
#ifdef __AVX2__
  if constexpr (sizeof a == 32) return as<Sums>(_mm256_madd_epi16(as<__m256i>(a), as<__m256i>(b)));
#endif
#ifdef __AVX512F__
  if constexpr (sizeof a == 64) return as<Sums>(_mm512_madd_epi16(as<__m512i>(a), as<__m512i>(b)));
#endif
#ifdef __aarch64__
  if constexpr (sizeof a == 16) return as<Sums>(vpaddlq_s16(as<int16x8_t>(a * b)));
#endif
  const auto products = as<Vector<u32, sizeof a / 4>>(a * b);
  return (as<Sums>(products << 16) >> 16) + (as<Sums>(products) >> 16);
}

}  // namespace
}  // namespace briskgemm
