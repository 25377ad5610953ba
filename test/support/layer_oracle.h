// The arithmetic of the layers as naive loops, with each rounding that kernel/contract.h lays down.
#pragma once

#include <array>
#include <vector>

#include "base/numbers.h"
#include "briskgemm/block_weights.h"
#include "briskgemm/layer_options.h"
#include "support/random.h"

namespace briskgemm::test {

// In this namespace, WeightType may be float_trial.h's.
using LayerWeightType = briskgemm::WeightType;

inline constexpr std::array kLayerWeightTypes = {
    LayerWeightType::kInt8,    LayerWeightType::kFloat16,    LayerWeightType::kBfloat16,
    LayerWeightType::kFloat32, LayerWeightType::kInt4Blocks, LayerWeightType::kInt8Blocks};

inline constexpr std::array kEveryActivation = {
    Activation{},
    Activation::relu(),
    Activation::clamp(-1.3F, 0.7F),
    Activation::gelu(),
    Activation::gelu_tanh(),
    Activation::silu(),
    Activation::sigmoid(),
    Activation::tanh(),
    Activation::hardswish(),
    Activation::leaky_relu(0.2F),
    Activation{.function = ActivationFunction::kGelu, .min = -0.1F, .max = 2}};

inline Activation random_activation(Random& random) {
  return kEveryActivation.at(random.between(0, kEveryActivation.size() - 1));
}

// The function without the clamp, in the steps that every back end takes.
float apply_function(const Activation& activation, float x);

// To the nearest number of a float type, ties to even.
float round_to_type(LayerWeightType type, float weight);

// Integer weights with a scale, and perhaps a zero point, for each block of each row.
struct IntegerWeights {
  i64 blocks_per_row() const { return ceil_div(depth, block_size); }
  i64 block_of(i64 row, i64 k) const { return row * blocks_per_row() + k / block_size; }
  // The value less its zero point.
  int centred(i64 row, i64 k) const;
  float real(i64 row, i64 k) const {
    return scales[block_of(row, k)] * static_cast<float>(centred(row, k));
  }

  BlockWeights as_blocks() const { return {values, scales, block_size, zero_points}; }
  // Needs one block for each row.
  QuantizedWeights as_channels() const { return {values, scales, zero_points}; }
  // Needs whole blocks of 32, scales that are exact in FP16, and no zero points.
  std::vector<u8> as_gguf() const;

  int bits = 8;
  int depth = 0;
  int block_size = 32;
  std::vector<i8> values{};
  std::vector<float> scales{};
  std::vector<i8> zero_points{};
};

// The rows of `weights`, each rotated if asked for and then rounded with a scale of its own.
IntegerWeights round_by_row(std::vector<float> weights, int depth, bool rotated);

// Each gives input * weights^T + bias for one row of input. `bias` may be empty.
std::vector<float> float_product(const float* input, const std::vector<float>& weights, int depth,
                                 const std::vector<float>& bias);
std::vector<float> product_by_row(const float* input, const IntegerWeights& weights, bool rotated,
                                  const std::vector<float>& bias);
std::vector<float> product_by_chunk(const float* input, const IntegerWeights& weights,
                                    const std::vector<float>& bias);

}  // namespace briskgemm::test
