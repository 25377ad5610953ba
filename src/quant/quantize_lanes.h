// The arithmetic of quantizing, for *.simd.cc files.
#pragma once

#include "quant/grid.h"
#include "simd/lanes.h"
#include "simd/saturate.h"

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
        const auto sum = biased(to_doubles(half));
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
  if (fits_float(grid)) {
    use(Quantizer<float>(grid));
  } else {
    use(Quantizer<double>(grid));
  }
}

// Right for any grid that To can hold.
template <class From, class To>
[[gnu::noinline]] void quantize_any(const From* from, To* to, i64 count, const Grid& grid) {
  with_quantizer(grid, [=](auto quantizer) {
    map(from, to, count, [=](auto value) { return narrow<To>(quantizer(to_floats<From>(value))); });
  });
}

// Writes `count` bytes of `grid`, which must hold its zero point. steps(read) gives a vector of
// their distances from the zero point, where read(array) loads the matching elements of an array of
// 32-bit numbers. Long loops are aligned to the array `from`. Some elements are visited twice.
//
// NaN and very negative values convert to INT_MIN, which saturates, so only the top needs a limit.
template <class From, class Steps>
[[gnu::always_inline]] inline void round_to_bytes(const From* from, u8* to, i64 count,
                                                  const Grid& grid, Steps steps) {
  constexpr i64 kStep = kLanes;
  const Floats most = splat(static_cast<float>(grid.highest - grid.zero_point));
  const Vector<i16> offset = splat(static_cast<i16>(grid.zero_point - grid.lowest));
  const Vector<u8> lowest = splat(static_cast<u8>(grid.lowest));
  const auto round = [&](auto read) { return to_ints(lesser(most, steps(read))); };
  const auto pack = [&](Ints a, Ints b, Ints c, Ints d) {
    return saturate_to_bytes(a, b, c, d, offset) + lowest;
  };
  const auto at = [&](i64 i) {
    return round([i]<class T>(const T* array) { return load<Vector<T>>(array + i); });
  };
  const auto four_vectors_from = [&](i64 i) {
    store(to + i, pack(at(i), at(i + kStep), at(i + 2 * kStep), at(i + 3 * kStep)));
  };
  const auto two_vectors_at = [&](i64 i, i64 j) {
    const Ints first = at(i);
    const Ints second = at(j);
    const Vector<u8> bytes = pack(first, second, first, second);
    store(to + i, slice<0, kLanes>(bytes));
    store(to + j, slice<kLanes, kLanes>(bytes));
  };

  // Without masks, a partial load would have to pass through memory. Overlapping pieces are faster.
  constexpr bool kHasMasks = kLanes == 16;
  if (count <= 0) return;
  if (!kHasMasks && count < 4) {
    const Ints three = round([count]<class T>(const T* array) {
      return Vector<T>{load<T>(array), load<T>(array + count / 2), load<T>(array + count - 1)};
    });
    const u32 bytes = as<Vector<u32>>(pack(three, three, three, three))[0];
    to[0] = static_cast<u8>(bytes);
    to[count / 2] = static_cast<u8>(bytes >> 8);
    to[count - 1] = static_cast<u8>(bytes >> 16);
    return;
  }
  if (count < kStep) {
    if constexpr (kHasMasks) {
      const Ints only = round(
          [count]<class T>(const T* array) { return load_first<Vector<T>>(array, count * 4); });
      store_first(to, pack(only, only, only, only), count);
    } else if constexpr (kLanes == 8) {
      const Ints ends = round([count]<class T>(const T* array) {
        return join(load<Vector<T, 4>>(array), load<Vector<T, 4>>(array + count - 4));
      });
      const auto bytes = as<Vector<u32>>(pack(ends, ends, ends, ends));
      store(to, bytes[0]);
      store(to + count - 4, bytes[1]);
    }
    return;
  }
  i64 i = 0;
  if (count >= 32 * kStep) {
    two_vectors_at(0, kStep);
    i = kStep + to_boundary(from);
  }
  for (; i + 4 * kStep <= count; i += 4 * kStep) four_vectors_from(i);
  // The rest is done by vectors that overlap the finished part.
  if (count - i > 2 * kStep) {
    if (i > 0) return four_vectors_from(count - 4 * kStep);
    two_vectors_at(0, kStep);
    i = 2 * kStep;
  }
  if (i < count) two_vectors_at(lesser(i, count - kStep), count - kStep);
}

// Signed and unsigned bytes alike.
template <class From>
[[gnu::always_inline]] inline void quantize_bytes(const From* from, u8* to, i64 count,
                                                  const Grid& grid) {
  if (grid.zero_point < grid.lowest || grid.zero_point > grid.highest) [[unlikely]] {
    return quantize_any(from, to, count, grid);
  }
  const Floats multiplier = splat(grid.multiplier);
  round_to_bytes(from, to, count, grid,
                 [=](auto read) { return to_floats<From>(read(from)) * multiplier; });
}

}  // namespace
}  // namespace briskgemm
