// A layer's arithmetic as naive loops, and random layers to compare with it.
#pragma once

#include <gtest/gtest.h>
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <vector>

#include "briskgemm/layer_options.h"
#include "support/random.h"

namespace briskgemm::test {

// The documented bound.
inline constexpr double kGeluBound = 2e-6;

inline double activate(double x, const Activation& activation) {
  if (activation.function == ActivationFunction::kGelu) x *= std::erfc(-x / std::sqrt(2.0)) / 2;
  return std::clamp<double>(x, activation.min, activation.max);
}

inline Activation random_activation(Random& random) {
  return random.pick({Activation{}, Activation::relu(), Activation::relu6(), Activation::gelu(),
                      Activation::clamp(-1.3F, 0.7F),
                      Activation{ActivationFunction::kGelu, -0.1F, 2}});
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
        bias(random.values<float>(random.one_in(4) ? 0 : channels, -2, 2)) {
    for (float& scale : scales) scale /= std::sqrt(static_cast<float>(depth));
  }

  QuantizedWeights quantized() const { return {values, scales}; }
  double bias_of(std::size_t channel) const { return bias.empty() ? 0 : bias[channel]; }

  std::vector<std::int8_t> values;
  std::vector<float> scales;
  std::vector<float> bias;
};

// Checks a statically quantized layer, given its exact sums of (input - zero point) * weight. A
// byte must be the nearest one, except within float rounding of a tie.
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
    if (options.activation.function == ActivationFunction::kGelu) tolerance += kGeluBound;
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
