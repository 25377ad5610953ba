// load_first() for inner loops, for *.simd.cc files.
#pragma once

#include "simd/lanes.h"

namespace briskgemm {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces): each build needs its own copy.

// Reads 0 to 2 * sizeof(Piece) bytes with two loads that overlap.
template <class Piece = u32>
[[gnu::always_inline]] inline u64 load_few_as_number(const u8* from, i64 bytes) {
  constexpr i64 kPieceBytes = sizeof(Piece);
  if (bytes >= kPieceBytes) {
    const i64 rest = bytes - kPieceBytes;
    return load<Piece>(from) | u64{load<Piece>(from + rest)} << (8 * rest);
  }
  if constexpr (kPieceBytes == 4) return load_few_as_number<u16>(from, bytes);
  return bytes > 0 ? *from : 0;
}

// As load_first(), but it builds the result in registers. Without masked loads, load_first() goes
// through memory, and reading a vector just after its pieces were written stalls the core. A V of
// more than 16 bytes is read in whole 32-bit lanes.
template <class V>
[[gnu::always_inline]] inline V load_few(const u8* from, i64 bytes) {
#if defined(__AVX512F__)
  const auto wide_enough = load_first<Vector<u8, (sizeof(V) > 16 ? sizeof(V) : 16)>>(from, bytes);
  return load<V>(&wide_enough);
#else
#ifdef __AVX2__
  if constexpr (sizeof(V) == 32) {
    const Ints mask = lane_numbers() < static_cast<i32>(bytes / 4);
    return as<V>(_mm256_maskload_epi32(reinterpret_cast<const int*>(from), as<__m256i>(mask)));
  }
#endif
  Vector<u64, 2> numbers = {};
  if (sizeof(V) > 8 && bytes > 8) {
    numbers = Vector<u64, 2>{load<u64>(from), load_few_as_number(from + 8, bytes - 8)};
  } else {
    numbers = Vector<u64, 2>{load_few_as_number(from, bytes), 0};
  }
  if constexpr (sizeof(V) <= 16) return load<V>(&numbers);
#endif
}

}  // namespace
}  // namespace briskgemm
