// What a layer should compute in real numbers, and random layers to compare with that.
// support/layer_oracle.h follows the roundings instead.
#pragma once

#include <gtest/gtest.h>
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>
#include <vector>

#include "briskgemm/layer_options.h"
#include "support/layer_oracle.h"
#include "support/random.h"

namespace briskgemm::test {

inline double exact_function(const Activation& activation, double x) {
  const auto sigmoid = [](double t) { return 1 / (1 + std::exp(-t)); };
  switch (activation.function) {
    case ActivationFunction::kNone:
      break;
    case ActivationFunction::kGelu:
      return x * std::erfc(-x / std::numbers::sqrt2) / 2;
    case ActivationFunction::kGeluTanh:
      return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
    case ActivationFunction::kSilu:
      return x * sigmoid(x);
    case ActivationFunction::kSigmoid:
      return sigmoid(x);
    case ActivationFunction::kTanh:
      return std::tanh(x);
    case ActivationFunction::kHardswish:
      return x * std::clamp(x + 3, 0.0, 6.0) / 6;
    case ActivationFunction::kLeakyRelu:
      return x < 0 ? activation.slope * x : x;
  }
  return x;
}

inline double activate(double x, const Activation& activation) {
  return std::clamp<double>(exact_function(activation, x), activation.min, activation.max);
}

// The error that docs/layers.md allows a function whose exact result is `y`.
inline double error_bound(ActivationFunction function, double y) {
  if (function == ActivationFunction::kNone) return 0;
  if (function == ActivationFunction::kGelu) return 2e-6;
  if (function == ActivationFunction::kLeakyRelu) return 0x1p-24 * std::abs(y) + 0x1p-150;
  return 3e-7 * std::max(1.0, std::abs(y));
}

// Covers about -range to range. Floats get none.
template <class T>
Quantization random_quantization(Random& random, float range) {
  if constexpr (std::is_same_v<T, float>) {
    return {};
  } else {
    return {random.real(0.5F, 1.5F) * range / 128, random.values<T>(1)[0]};
  }
}

template <class T>
std::vector<T> random_activations(Random& random, std::size_t count) {
  if constexpr (std::is_same_v<T, float>) {
    return random.values<float>(count, -3, 3);
  } else {
    return random.values<T>(count);
  }
}

template <class T>
double real_value(T value, Quantization quantization) {
  if constexpr (std::is_same_v<T, float>) {
    return value;
  } else {
    return double{quantization.scale} * (value - quantization.zero_point);
  }
}

// Full-range int8 weights whose sums over inputs of size 1 come to a few units.
struct RandomWeights {
  RandomWeights(Random& random, int channels, int depth)
      : values(random.values<std::int8_t>(std::size_t{1} * channels * depth)),
        scales(random.values<float>(channels, 0.01F, 0.04F)),
        zero_points(random.values<std::int8_t>(random.one_in(3) ? channels : 0)),
        bias(random.values<float>(random.one_in(4) ? 0 : channels, -2, 2)) {
    for (float& scale : scales) scale /= std::sqrt(static_cast<float>(depth));
  }

  QuantizedWeights quantized() const { return {values, scales, zero_points}; }
  // The values less their zero points.
  std::vector<int> centred() const {
    std::vector<int> result(values.begin(), values.end());
    if (zero_points.empty()) return result;
    const std::size_t depth = values.size() / scales.size();
    for (std::size_t i = 0; i < result.size(); ++i) result[i] -= zero_points[i / depth];
    return result;
  }
  double bias_of(std::size_t channel) const { return bias.empty() ? 0 : bias[channel]; }

  std::vector<std::int8_t> values;
  std::vector<float> scales;
  std::vector<std::int8_t> zero_points;
  std::vector<float> bias;
};

// Checks a statically quantized layer, given its exact sums of (input - zero point) * centred
// weight. A byte must be the nearest one, except within float rounding of a tie.
template <class Out, class Options>
testing::AssertionResult matches(const std::vector<Out>& got, const std::vector<std::int64_t>& sums,
                                 const RandomWeights& weights, const Options& options,
                                 const std::vector<Out>& residual) {
  if (got.size() != sums.size()) return testing::AssertionFailure() << "the sizes differ";
  for (std::size_t i = 0; i < got.size(); ++i) {
    const std::size_t j = i % weights.scales.size();
    const double product = static_cast<double>(sums[i]) * options.input.scale * weights.scales[j];
    const double added = residual.empty() ? 0 : real_value(residual[i], options.residual);
    const double x = product + weights.bias_of(j) + added;
    double want = activate(x, options.activation);
    double tolerance =
        0x1p-21 * (std::abs(product) + std::abs(weights.bias_of(j)) + std::abs(added));
    tolerance += std::numeric_limits<float>::denorm_min();
    tolerance += error_bound(options.activation.function, want);
    if constexpr (!std::is_same_v<Out, float>) {
      want = std::clamp(want, real_value(std::numeric_limits<Out>::min(), options.output),
                        real_value(std::numeric_limits<Out>::max(), options.output));
      tolerance += options.output.scale / 2;
    }
    const double real = real_value(got[i], options.output);
    if (!(std::abs(real - want) <= tolerance)) {
      return testing::AssertionFailure() << "element " << i << " is " << real << ", not " << want;
    }
  }
  return testing::AssertionSuccess();
}

// Calls `test(In{}, Out{})` for every statically quantized class.
template <class Test>
void for_each_static_class(const Test& test) {
  const auto outputs = [&](auto in) {
    test(in, std::uint8_t{});
    test(in, std::int8_t{});
    test(in, float{});
  };
  outputs(std::uint8_t{});
  outputs(std::int8_t{});
}

}  // namespace briskgemm::test
