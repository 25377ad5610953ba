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
// through memory, and reading a vector just after its pieces were written stalls the core.
template <class V>
[[gnu::always_inline]] inline V load_few(const u8* from, i64 bytes) {
#ifdef __AVX512F__
  if constexpr (sizeof(V) >= 16) {
    return load_first<V>(from, bytes);
  } else {
    const auto wider = load_first<Vector<u8, 16>>(from, bytes);
    return load<V>(&wider);
  }
#else
  if constexpr (sizeof(V) <= 8) {
    const u64 number = load_few_as_number(from, bytes);
    return load<V>(&number);
  } else {
    using Half = Vector<u64, sizeof(V) / 16>;
    constexpr i64 kHalfBytes = sizeof(Half);
    if (bytes < kHalfBytes) return as<V>(join(load_few<Half>(from, bytes), Half{}));
    return as<V>(join(load<Half>(from), load_few<Half>(from + kHalfBytes, bytes - kHalfBytes)));
  }
#endif
}

}  // namespace
}  // namespace briskgemm
