// Multiply-adds on vectors of any width, for *.simd.cc files.
#pragma once

#include "simd/byte_dot.h"
#include "simd/code_lanes.h"
#include "simd/shuffle.h"

namespace briskgemm {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces): each build needs its own copy.

// The low 32 bits of (a * factor + addend) >> shift, worked out in 64 bits. The shift is up to 32.
inline Ints multiply_add_shift(Ints a, i32 factor, u64 addend, int shift) {
  using Wide = Vector<u64>;
  // Multiplies the lower half of each 64-bit lane, as a signed number.
  const auto product = [&](Wide x) {
#if defined(__AVX512F__)
    return as<Wide>(_mm512_maskz_mul_epi32(0xff, as<__m512i>(x), as<__m512i>(splat(factor))));
#elif defined(__AVX2__)
    return as<Wide>(_mm256_mul_epi32(as<__m256i>(x), as<__m256i>(splat(factor))));
#elif defined(__aarch64__)
    return as<Wide>(vmull_n_s32(vmovn_s64(as<int64x2_t>(x)), factor));
#else
    return as<Wide>((as<Vector<i64> >(x << 32) >> 32) * factor);
#endif
  };
  const Wide even = (product(as<Wide>(a)) + addend) >> shift;
  const Wide odd = (product(as<Wide>(a) >> 32) + addend) << (32 - shift);
  return shuffle(as<Ints>(even), as<Ints>(odd), [](int i) { return i + i % 2 * kLanes; });
}

// Adds to each 32-bit lane of `sums` the exact products of its four unsigned `bytes` with its four
// signed `weights`. No build is compiled for VNNI, so those instructions are spelled out.
template <ByteDot kDot, class Sums>
[[gnu::always_inline]] inline Sums add_quad_products(Sums sums, Sums bytes, Sums weights) {
#ifdef __AVX2__
  if constexpr (kDot == ByteDot::kEvexVnni) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(bytes), "v"(weights));
    return sums;
  }
  if constexpr (kDot == ByteDot::kVexVnni && kVectorBytes == 32) {
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(bytes), "x"(weights));
    return sums;
  }
#endif
  using Unsigned = Vector<u16, sizeof(Sums) / 2>;
  using Signed = Vector<i16, sizeof(Sums) / 2>;
  const Signed even_weights = as<Signed>(as<Unsigned>(weights) << 8) >> 8;
  const Signed odd_weights = as<Signed>(weights) >> 8;
  return sums + add_pair_products(as<Signed>(as<Unsigned>(bytes) & 0xff), even_weights) +
         add_pair_products(as<Signed>(as<Unsigned>(bytes) >> 8), odd_weights);
}

}  // namespace
}  // namespace briskgemm
