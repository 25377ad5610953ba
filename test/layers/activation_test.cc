// Each activation function keeps the error bound that docs/layers.md states.
#include <gtest/gtest.h>
#include <bit>
#include <cmath>
#include <iostream>
#include <vector>

#include "briskgemm/linear.h"
#include "layers/model.h"
#include "support/each_target.h"
#include "support/short_names.h"

namespace briskgemm::test {
namespace {

constexpr u32 kInfinityBits = std::bit_cast<u32>(kInfinity);

constexpr std::array kFunctions = {
    Activation::gelu(), Activation::gelu_tanh(), Activation::silu(),          Activation::sigmoid(),
    Activation::tanh(), Activation::hardswish(), Activation::leaky_relu(0.3F)};

// With zero input and weights, a layer gives activation(residual).
std::vector<float> through_a_layer(const Activation& activation, std::vector<float> values) {
  constexpr int kColumns = 64;
  const std::size_t count = values.size();
  values.resize(round_up(std::ssize(values), kColumns));
  const Linear layer({.in_features = 1,
                      .out_features = kColumns,
                      .weight_type = WeightType::kFloat32,
                      .activation = activation},
                     std::vector<float>(kColumns));
  layer.run_with_residual(std::vector<float>(values.size() / kColumns), values, values);
  values.resize(count);
  return values;
}

// As a share of the bound.
double worst_error(const Activation& activation, const std::vector<float>& x) {
  const std::vector<float> got = through_a_layer(activation, x);
  double worst = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double want = activate(x[i], activation);
    if (std::isnan(got[i])) return kInfinity;
    worst = std::max(worst, std::abs(got[i] - want) / error_bound(activation.function, want));
  }
  return worst;
}

using ActivationFunctions = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(ActivationFunctions);

TEST_P(ActivationFunctions, KeepTheirBoundsOverAllMagnitudes) {
  std::vector<float> x = {std::numeric_limits<float>::max(), std::numeric_limits<float>::lowest()};
  for (u32 bits = 0; bits < kInfinityBits;) {
    const auto value = std::bit_cast<float>(bits);
    x.insert(x.end(), {value, -value});
    bits += value > 0.01F && value < 100 ? 4999 : 200003;
  }
  for (const Activation& activation : kFunctions) {
    EXPECT_LE(worst_error(activation, x), 1) << static_cast<int>(activation.function);
  }
}

TEST_P(ActivationFunctions, TakeInfinitiesToTheirLimits) {
  for (const Activation& activation : kFunctions) {
    const std::vector<float> got = through_a_layer(activation, {-kInfinity, kInfinity});
    for (int side = 0; side < 2; ++side) {
      const auto limit = static_cast<float>(activate(side == 0 ? -1e60 : 1e60, activation));
      EXPECT_TRUE(got[side] == limit || std::abs(got[side] - limit) < 1e-7)
          << "function " << static_cast<int>(activation.function) << " gives " << got[side];
    }
  }
}

// Measures the table in docs/layers.md, over every float where the functions bend. All targets give
// the same bits, so one is enough.
TEST(ActivationFunction, DISABLED_WorstError) {
  constexpr u32 kBatch = 1 << 16;
  for (const Activation& activation : kFunctions) {
    double worst = 0;
    for (u32 first = std::bit_cast<u32>(0x1p-6F); first < std::bit_cast<u32>(128.0F);
         first += kBatch) {
      std::vector<float> x;
      for (u32 bits = first; bits < first + kBatch; ++bits) {
        x.insert(x.end(), {std::bit_cast<float>(bits), -std::bit_cast<float>(bits)});
      }
      worst = std::max(worst, worst_error(activation, x));
    }
    std::cout << "function " << static_cast<int>(activation.function) << ": "
              << worst * error_bound(activation.function, 0) << '\n';
    EXPECT_LE(worst, 1);
  }
}

}  // namespace
}  // namespace briskgemm::test
