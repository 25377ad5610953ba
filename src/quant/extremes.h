// Finds a range by comparing the floats' bits as integers. NaNs then lie beyond the infinities, so
// they need no test of their own, and -0 lies below +0, so the order of the elements can't matter.
#pragma once

#include "simd/lanes.h"

namespace briskgemm {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces): each build needs its own copy.

// A result that isn't asked for costs nothing once this is inlined.
class Extremes {
 public:
  // Needs count >= 1.
  [[gnu::always_inline]] Extremes(const float* from, i64 count) {
    constexpr i64 kStep = kLanes;
    if (count < kStep) {
      start(lane_numbers() < static_cast<i32>(count) ? load_first<Ints>(from, count * 4)
                                                     : splat(load<i32>(from)));
      return;
    }
    const auto at = [&](i64 i) { return Extremes(load<Ints>(from + i)); };
    *this = at(0) | at(count - kStep);
    i64 i = to_boundary(from);
    // A long array comes from memory, which serves several streams faster than one.
    constexpr i64 kLong = 1 << 18;
    if (count > kLong) {
      const i64 part = (count - i) / (4 * kStep) * kStep;
      for (const i64 end = i + part; i < end; i += kStep) {
        *this = *this | ((at(i) | at(i + part)) | (at(i + 2 * part) | at(i + 3 * part)));
      }
      i += 3 * part;
    }
    for (; i + 4 * kStep < count; i += 4 * kStep) {
      *this = *this | ((at(i) | at(i + kStep)) | (at(i + 2 * kStep) | at(i + 3 * kStep)));
    }
    for (; i + kStep < count; i += kStep) *this = *this | at(i);
  }

  // The bits of the greatest element, if any has its sign bit clear; else negative.
  [[nodiscard]] i32 most_positive() const { return reduce(most_positive_, kGreater); }
  // The bits of the least element, if any has its sign bit set; else not negative.
  [[nodiscard]] i32 most_negative() const { return as<i32>(reduce(most_negative_, kGreater)); }
  // The same two for each lane.
  [[nodiscard]] Ints positive_lanes() const { return most_positive_; }
  [[nodiscard]] Ints negative_lanes() const { return as<Ints>(most_negative_); }
  // The bits of the element nearest to 0, if all have the same sign.
  [[nodiscard]] i32 innermost() const { return reduce(innermost_, kLesser); }

 private:
  static constexpr auto kGreater = [](auto a, auto b) { return greater(a, b); };
  static constexpr auto kLesser = [](auto a, auto b) { return lesser(a, b); };

  explicit Extremes(Ints bits) { start(bits); }

  void start(Ints bits) {
    most_positive_ = innermost_ = bits;
    most_negative_ = as<Vector<u32>>(bits);
  }

  Extremes operator|(Extremes other) const {
    other.most_positive_ = greater(most_positive_, other.most_positive_);
    other.most_negative_ = greater(most_negative_, other.most_negative_);
    other.innermost_ = lesser(innermost_, other.innermost_);
    return other;
  }

  Ints most_positive_{}, innermost_{};
  Vector<u32> most_negative_{};
};

}  // namespace
}  // namespace briskgemm
