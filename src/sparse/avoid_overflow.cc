#include "sparse/avoid_overflow.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/rounding.h"
#include "simd/float_environment.h"

namespace briskgemm {
namespace {

constexpr double kLowest = -32768;
constexpr double kHighest = 32767;

// One product always fits, so a sum can leave int16 only if its two weights share a sign. It then
// grows with both activations, and a row matters only if no other row is as large in both. Of m
// random rows, about ln(m) remain.
class LargestPairs {
 public:
  LargestPairs(int rows, const u8* a, i64 lda) {
    std::array<u8, 256> largest_second{};
    for (int i = 0; i < rows; ++i) {
      u8& largest = largest_second[a[i * lda]];
      largest = std::max(largest, a[i * lda + 1]);
    }
    int to_beat = 0;
    for (int first = 255; first > 0; --first) {
      if (largest_second[first] <= to_beat) continue;
      to_beat = largest_second[first];
      pairs_[count_++] = {static_cast<double>(first), static_cast<double>(to_beat)};
    }
  }

  // Each move is towards zero, so it keeps the earlier rows in range.
  double nearest_fit(double b0, double b1) const {
    for (int p = 0; p < count_; ++p) {
      const auto [a0, a1] = pairs_[p];
      const double sum = a0 * b0 + a1 * b1;
      if (sum > kHighest) b1 = whole_below((kHighest - a0 * b0) / a1);
      if (sum < kLowest) b1 = whole_above((kLowest - a0 * b0) / a1);
    }
    return b1;
  }

 private:
  std::array<std::array<double, 2>, 255> pairs_;
  int count_ = 0;
};

}  // namespace

template <class T>
void avoid_overflow(int m, int n, int k, const u8* a, i64 lda, T* b, i64 ldb) {
  const DefaultFloatEnvironment environment;
  for (int row = 0; row < k - 1; row += 2) {
    const LargestPairs pairs(m, a + row, lda);
    const T* first = b + row * ldb;
    T* second = b + (row + 1) * ldb;
    for (int j = 0; j < n; ++j) second[j] = static_cast<T>(pairs.nearest_fit(first[j], second[j]));
  }
}

template void avoid_overflow(int, int, int, const u8*, i64, i8*, i64);
template void avoid_overflow(int, int, int, const u8*, i64, float*, i64);

}  // namespace briskgemm
