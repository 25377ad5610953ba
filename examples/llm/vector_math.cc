#include "vector_math.h"

#include <algorithm>
#include <cmath>

namespace llm {

void rms_norm(const float* from, std::span<const float> gains, float epsilon, float* to) {
  float squares = 0;
  for (std::size_t i = 0; i < gains.size(); ++i) squares += from[i] * from[i];
  const float scale = 1 / std::sqrt(squares / gains.size() + epsilon);
  for (std::size_t i = 0; i < gains.size(); ++i) to[i] = from[i] * scale * gains[i];
}

void rotate(const float* from, std::span<const float> turn, float* to) {
  const std::size_t half = turn.size() / 2;
  for (std::size_t i = 0; i < half; ++i) {
    const float cosine = turn[i];
    const float sine = turn[half + i];
    to[i] = from[i] * cosine - from[half + i] * sine;
    to[half + i] = from[half + i] * cosine + from[i] * sine;
  }
}

void softmax(std::span<float> values) {
  // Far below this, std::exp takes a slow path and gives subnormals, which slow the next product.
  constexpr float kLeastExponent = -60;
  float largest = values[0];
  for (const float value : values) largest = std::max(largest, value);
  float sum = 0;
  for (float& value : values) {
    value = std::exp(std::max(value - largest, kLeastExponent));
    sum += value;
  }
  for (float& value : values) value /= sum;
}

}  // namespace llm
