// How GGUF's Q4_0 and Q8_0 round numbers, as the yardstick of our accuracy.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "support/layer_oracle.h"
#include "support/random.h"

namespace briskgemm::test {

// Each row of `depth` is cut into blocks of 32. Values are found with the exact scale, which is
// then rounded to FP16.
inline std::vector<float> round_as_gguf(std::vector<float> numbers, i64 depth, int bits) {
  for (i64 row = 0; row < std::ssize(numbers); row += depth) {
    for (i64 k = 0; k < depth; k += 32) {
      const Span<float> block(&numbers[row + k], std::min<i64>(32, depth - k));
      const float extreme =
          *std::ranges::max_element(block, {}, [](float x) { return std::abs(x); });
      if (extreme == 0) continue;
      const float scale = bits == 4 ? extreme / -8 : std::abs(extreme) / 127;
      const float most = bits == 4 ? 7 : 127;
      for (float& number : block) {
        number =
            std::min(most, std::round(number / scale)) * round_to_type(WeightType::kFloat16, scale);
      }
    }
  }
  return numbers;
}

// Close to a normal distribution, and the same with any standard library.
inline std::vector<float> bell_shaped(Random& random, i64 count, float deviation) {
  std::vector<float> values(count);
  for (float& value : values) {
    for (int term = 0; term < 12; ++term) value += random.real(-0.5F, 0.5F);
    value *= deviation;
  }
  return values;
}

}  // namespace briskgemm::test
