#pragma once

#include <cstdint>

#include "briskgemm/detail/infinity.h"

namespace briskgemm {

/// docs/layers.md gives each one's error bound. Saved layers hold these numbers.
enum class ActivationFunction : std::uint8_t {
  kNone = 0,
  kGelu = 1,       ///< x * (1 + erf(x / sqrt(2))) / 2
  kGeluTanh = 2,   ///< x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2
  kSilu = 3,       ///< x / (1 + exp(-x))
  kSigmoid = 4,    ///< 1 / (1 + exp(-x))
  kTanh = 5,       ///< tanh(x)
  kHardswish = 6,  ///< x * clamp(x / 6 + 1 / 2, 0, 1)
  kLeakyRelu = 7,  ///< x, or slope * x where x is negative
};

/// What follows the bias and the residual: a function, then a clamp. The bounds are real numbers,
/// also where the output is quantized.
struct Activation {
  ActivationFunction function = ActivationFunction::kNone;
  float min = detail::kMinusInfinity;
  float max = detail::kPlusInfinity;
  float slope = 0;  ///< Of kLeakyRelu.

  static constexpr Activation clamp(float least, float most) {
    return {ActivationFunction::kNone, least, most};
  }
  static constexpr Activation relu() { return {ActivationFunction::kNone, 0}; }
  static constexpr Activation relu6() { return clamp(0, 6); }
  static constexpr Activation gelu() { return {ActivationFunction::kGelu}; }
  static constexpr Activation gelu_tanh() { return {ActivationFunction::kGeluTanh}; }
  static constexpr Activation silu() { return {ActivationFunction::kSilu}; }
  static constexpr Activation sigmoid() { return {ActivationFunction::kSigmoid}; }
  static constexpr Activation tanh() { return {ActivationFunction::kTanh}; }
  static constexpr Activation hardswish() { return {ActivationFunction::kHardswish}; }
  static constexpr Activation leaky_relu(float negative_slope = 0.01F) {
    Activation leaky{ActivationFunction::kLeakyRelu};
    leaky.slope = negative_slope;
    return leaky;
  }
};

}  // namespace briskgemm
