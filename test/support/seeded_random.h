// Seeded test data. <random>'s distributions differ between standard libraries; this doesn't.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <type_traits>
#include <vector>

namespace briskgemm::test {

class SeededRandom {
 public:
  explicit SeededRandom(std::uint64_t seed) : state_(seed) {}

  // SplitMix64.
  std::uint64_t bits() {
    std::uint64_t x = state_ += 0x9E3779B97F4A7C15U;
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9U;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBU;
    return x ^ (x >> 31);
  }

  // From `least` to `most`, both included.
  int between(int least, int most) {
    const auto choices = static_cast<std::uint64_t>(std::int64_t{most} - least + 1);
    return static_cast<int>(least + static_cast<std::int64_t>((bits() >> 32) * choices >> 32));
  }

  // Uses the whole mantissa, so products and sums are inexact.
  float real(float least, float most) {
    const double fraction = static_cast<double>(bits() >> 11) * 0x1p-53;
    return static_cast<float>(least + (double{most} - least) * fraction);
  }

  bool one_in(int chances) { return between(1, chances) == 1; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, static_cast<int>(choices.size()) - 1)];
  }

  // Floats, or integers that fit an int.
  template <class T>
  std::vector<T> values(std::size_t count, T least, T most) {
    std::vector<T> result(count);
    for (T& value : result) {
      if constexpr (std::is_floating_point_v<T>) {
        value = real(least, most);
      } else {
        value = static_cast<T>(between(least, most));
      }
    }
    return result;
  }

  // Integers over the whole range of T.
  template <class T>
  std::vector<T> values(std::size_t count) {
    static_assert(std::is_integral_v<T>, "give floats a range");
    return values<T>(count, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
  }

 private:
  std::uint64_t state_;
};

}  // namespace briskgemm::test
