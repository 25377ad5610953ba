// The arithmetic of a transformer that is not a matrix product.
#pragma once

#include <span>

namespace llm {

// Divides `from` by its root mean square, and multiplies it by `gains`. `to` may be `from`.
void rms_norm(const float* from, std::span<const float> gains, float epsilon, float* to);

// Turns each pair of numbers i and i + size / 2 by an angle. `turn` has the angles' cosines, and
// then their sines.
void rotate(const float* from, std::span<const float> turn, float* to);

void softmax(std::span<float> values);

}  // namespace llm
