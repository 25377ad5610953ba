// The arithmetic of quantizing, for *.simd.cc files.
#pragma once

#include "quant/grid.h"
#include "simd/lanes.h"

namespace briskgemm {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces): each build needs its own copy.

template <class From>
Floats to_floats(Vector<From, kLanes> value) {
  return __builtin_convertvector(value, Floats);
}

// Whether every step of `grid` is a float with room to round in.
inline bool fits_float(const Grid& grid) {
  constexpr i64 kMost = 1 << 22;
  return grid.lowest - grid.zero_point > -kMost && grid.highest - grid.zero_point < kMost;
}

// A Grid in registers. Real is double, or float if fits_float().
template <class Real>
class Quantizer {
 public:
  explicit Quantizer(const Grid& grid)
      : multiplier_(splat(grid.multiplier)),
        least_(splat(static_cast<Real>(grid.lowest - grid.zero_point))),
        most_(splat(static_cast<Real>(grid.highest - grid.zero_point))),
        zero_point_(splat<u32>(grid.zero_point)) {}

  Ints operator()(Floats value) const {
    const Floats scaled = value * multiplier_;
    if constexpr (sizeof(Real) == 4) {
      return as<Ints>(as<Vector<u32>>(biased(scaled)) + (zero_point_ - as<u32>(kRounder<Real>)));
    } else {
      const auto low_bits = [&](auto half) {
        const auto sum = biased(__builtin_convertvector(half, Vector<double>));
        return __builtin_convertvector(as<Vector<u64>>(sum), Vector<u32, kLanes / 2>);
      };
      return as<Ints>(join(low_bits(slice<0, kLanes / 2>(scaled)),
                           low_bits(slice<kLanes / 2, kLanes / 2>(scaled))) +
                      zero_point_);
    }
  }

 private:
  [[nodiscard]] Vector<Real> biased(Vector<Real> scaled) const {
    return lesser(greater(scaled, least_), most_) + kRounder<Real>;
  }

  Floats multiplier_;
  Vector<Real> least_, most_;
  Vector<u32> zero_point_;
};

// Calls `use` with the cheapest Quantizer that is exact for `grid`.
template <class Use>
[[gnu::always_inline]] inline void with_quantizer(const Grid& grid, Use use) {
  fits_float(grid) ? use(Quantizer<float>(grid)) : use(Quantizer<double>(grid));
}

// Right for any grid that To can hold.
template <class From, class To>
[[gnu::noinline]] void quantize_any(const From* from, To* to, i64 count, const Grid& grid) {
  with_quantizer(grid, [=](auto quantizer) {
    map(from, to, count, [=](auto value) { return narrow<To>(quantizer(to_floats<From>(value))); });
  });
}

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

// Quantizes to bytes with saturating packs, for a grid that holds its zero point. NaN and very
// negative values convert to INT_MIN, which the packs clamp, so only the top needs a limit.
class ByteQuantizer {
 public:
  explicit ByteQuantizer(const Grid& grid)
      : multiplier_(splat(grid.multiplier)),
        most_(splat(static_cast<float>(grid.highest - grid.zero_point))),
        zero_point_(as<Packed>(splat(static_cast<i16>(grid.zero_point - grid.lowest)))),
        lowest_(splat(static_cast<u8>(grid.lowest))) {}

  template <class From>
  [[gnu::always_inline]] void run(const From* from, u8* to, i64 count) const {
    constexpr i64 kStep = kLanes;
    const auto at = [&](i64 i) { return round(to_floats<From>(load<Vector<From>>(from + i))); };
    const auto four_from = [&](i64 i) {
      store(to + i, pack(at(i), at(i + kStep), at(i + 2 * kStep), at(i + 3 * kStep)));
    };
    const auto two = [&](i64 i, i64 j) {
      const Packed first = at(i), second = at(j);
      const Vector<u8> bytes = pack(first, second, first, second);
      store(to + i, slice<0, kLanes>(bytes));
      store(to + j, slice<kLanes, kLanes>(bytes));
    };
    if (count < kStep) {
      if (count <= 0) return;
      const Packed x = round(to_floats<From>(load_first<Vector<From>>(from, count * 4)));
      return store_first(to, pack(x, x, x, x), count);
    }
    i64 i = 0;
    if (count >= 32 * kStep) {
      two(0, kStep);
      i = kStep + to_boundary(from);
    }
    for (; i + 4 * kStep <= count; i += 4 * kStep) four_from(i);
    // The rest is done by vectors that overlap the finished part.
    if (count - i > 2 * kStep) {
      if (i > 0) return four_from(count - 4 * kStep);
      two(0, kStep);
      i = 2 * kStep;
    }
    if (i < count) two(lesser(i, count - kStep), count - kStep);
  }

 private:
  [[nodiscard]] Packed round(Floats value) const {
    return as<Packed>(to_ints(lesser(most_, value * multiplier_)));
  }

  [[nodiscard]] Vector<u8> pack(Packed a, Packed b, Packed c, Packed d) const {
    const auto words = [&](Packed low, Packed high) {
      return BRISKGEMM_INTRINSIC(adds_epi16)(BRISKGEMM_INTRINSIC(packs_epi32)(low, high),
                                             zero_point_);
    };
    const auto bytes = as<Ints>(BRISKGEMM_INTRINSIC(packus_epi16)(words(a, b), words(c, d)));
    return as<Vector<u8>>(in_order(bytes, std::make_integer_sequence<int, kLanes>{})) + lowest_;
  }

  // The packs work within 16 bytes, and so interleave their four sources.
  template <int... kIndex>
  static Ints in_order(Ints bytes, std::integer_sequence<int, kIndex...> /*indices*/) {
    constexpr int kParts = kLanes / 4;
    return __builtin_shufflevector(bytes, bytes, (kIndex % kParts * 4 + kIndex / kParts)...);
  }

  Floats multiplier_, most_;
  Packed zero_point_;
  Vector<u8> lowest_;
};

#undef BRISKGEMM_INTRINSIC
#endif

// Signed and unsigned bytes alike.
template <class From>
[[gnu::always_inline]] inline void quantize_bytes(const From* from, u8* to, i64 count,
                                                  const Grid& grid) {
#ifdef __x86_64__
  if (grid.zero_point >= grid.lowest && grid.zero_point <= grid.highest) [[likely]] {
    return ByteQuantizer(grid).run(from, to, count);
  }
#endif
  quantize_any(from, to, count, grid);
}

}  // namespace
}  // namespace briskgemm
