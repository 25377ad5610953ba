#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "support/random.h"
#include "support/short_names.h"

namespace briskgemm::test {

inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

inline std::int64_t expected_step(float value, float multiplier, std::int32_t zero_point,
                                  double lowest, double highest) {
  const float scaled = value * multiplier;
  if (std::isnan(scaled)) return static_cast<std::int64_t>(lowest);
  const double step = std::nearbyint(double{scaled}) + zero_point;
  return static_cast<std::int64_t>(std::clamp(step, lowest, highest));
}

// Values up to `steps` steps from 0, mixed with ties and with all that overflows a conversion.
inline std::vector<float> awkward_floats(Random& random, int count, float scale, float steps) {
  std::vector<float> values = random.values<float>(count, -steps * scale, steps * scale);
  for (float& value : values) {
    if (random.one_in(4)) value = (std::floor(value / scale) + 0.5F) * scale;
    if (random.one_in(8)) {
      value = random.pick({kInfinity, kNan, 0.0F, 1e-42F, 3e38F, 0x1p31F * scale, 0x1p32F * scale,
                           0x1p15F * scale, 0x1p16F * scale, 0x1p23F * scale});
      if (random.one_in(2)) value = -value;
    }
  }
  return values;
}

}  // namespace briskgemm::test
