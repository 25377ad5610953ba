#include "support/layer_oracle.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "briskgemm/detail/half.h"
#include "kernel/activation_steps.h"
#include "quant/rotation.h"

namespace briskgemm::test {
namespace {

// Performs the operations of ActivationSteps on single numbers.
struct ScalarMath {
  using Value = float*;

  float slope;

  static float of(const float* value) { return *value; }
  static float of(float constant) { return constant; }

  static void set(Value to, float k) { *to = k; }
  void set_slope(Value to) const { *to = slope; }
  static void abs(Value to, Value a) { *to = std::abs(of(a)); }
  static void add(Value to, Value a, auto b) { *to = of(a) + of(b); }
  static void multiply(Value to, Value a, auto b) { *to = of(a) * of(b); }
  static void divide(Value to, Value a, auto b) { *to = of(a) / of(b); }
  static void min(Value to, Value a, auto b) { *to = of(a) < of(b) ? of(a) : of(b); }
  static void max(Value to, Value a, auto b) { *to = of(a) > of(b) ? of(a) : of(b); }
  static void add_product(Value to, Value a, auto b) { *to = std::fma(of(a), of(b), *to); }
  static void subtract_product(Value to, Value a, auto b) { *to = std::fma(-of(a), of(b), *to); }
  static void multiply_then_add(Value to, Value a, auto b) { *to = std::fma(*to, of(a), of(b)); }
  static void bits_to_exponent(Value to) {
    *to = std::bit_cast<float>(std::bit_cast<u32>(*to) << 23);
  }
};

float largest_of(const float* values, i64 count) {
  float largest = 0;
  for (i64 i = 0; i < count; ++i) largest = std::max(largest, std::abs(values[i]));
  return largest;
}

// Some activations as whole numbers of steps.
struct Steps {
  float scale;
  std::vector<int> counts;
};

// 255 steps cover the row's range and 0.
Steps round_row(const std::vector<float>& row) {
  const float above = std::max(0.0F, *std::ranges::max_element(row));
  const float below = std::max(0.0F, -*std::ranges::min_element(row));
  Steps steps{.scale = (above / 2 + below / 2) / 127.5F, .counts = {}};
  if (steps.scale == 0) steps.scale = 1;
  const float inverse = 1 / steps.scale;
  const auto zero_point = static_cast<int>(std::min(255.0F, std::nearbyint(below * inverse)));
  for (const float value : row) {
    const auto count = static_cast<int>(std::nearbyint(value * inverse));
    steps.counts.push_back(std::clamp(count, -zero_point, 255 - zero_point));
  }
  return steps;
}

// 127 steps reach the chunk's largest magnitude.
Steps round_chunk(const float* chunk, i64 count) {
  const float largest = largest_of(chunk, count);
  Steps steps{.scale = largest / 127, .counts = std::vector<int>(count)};
  if (largest == 0) return steps;
  for (i64 k = 0; k < count; ++k) {
    steps.counts[k] = static_cast<int>(std::nearbyint(chunk[k] * (127 / largest)));
  }
  return steps;
}

float dot(const Steps& steps, const IntegerWeights& weights, i64 row, i64 first) {
  i64 sum = 0;
  for (i64 k = 0; k < std::ssize(steps.counts); ++k) {
    sum += i64{steps.counts[k]} * weights.centred(row, first + k);
  }
  return static_cast<float>(sum);
}

}  // namespace

float apply_function(const Activation& activation, float x) {
  ScalarMath math{activation.slope};
  float t = 0;
  float p = 0;
  float s = 0;
  ActivationSteps(math, &t, &p, &s).apply(activation.function, &x);
  return x;
}

float round_to_type(LayerWeightType type, float weight) {
  if (type == LayerWeightType::kFloat32 || weight == 0) return weight;
  const int exponent = std::ilogb(weight);
  const int last_place = type == LayerWeightType::kFloat16 ? std::max(exponent, -14) - 10
                                                           : std::max(exponent, -126) - 7;
  return std::ldexp(std::nearbyint(std::ldexp(weight, -last_place)), last_place);
}

int IntegerWeights::centred(i64 row, i64 k) const {
  return values[row * depth + k] - (zero_points.empty() ? 0 : zero_points[block_of(row, k)]);
}

std::vector<u8> IntegerWeights::as_gguf() const {
  std::vector<u8> bytes;
  for (std::size_t block = 0; block < scales.size(); ++block) {
    const u16 half = detail::to_half(scales[block], true);
    bytes.push_back(half & 0xff);
    bytes.push_back(half >> 8);
    const i8* value = &values[block * 32];
    if (bits == 8) {
      bytes.insert(bytes.end(), value, value + 32);
    } else {
      for (int i = 0; i < 16; ++i) bytes.push_back(value[i] + 8 + 16 * (value[i + 16] + 8));
    }
  }
  return bytes;
}

IntegerWeights round_by_row(std::vector<float> weights, int depth, bool rotated) {
  IntegerWeights result{.depth = depth, .block_size = depth};
  for (std::size_t first = 0; first < weights.size(); first += depth) {
    float* row = &weights[first];
    if (rotated) RotationOps::kBaseline.rotate(row, row, depth);
    const float scale = largest_of(row, depth) / 127;
    result.scales.push_back(scale);
    for (int k = 0; k < depth; ++k) {
      result.values.push_back(static_cast<i8>(std::nearbyint(row[k] / scale)));
    }
  }
  return result;
}

std::vector<float> float_product(const float* input, const std::vector<float>& weights, int depth,
                                 const std::vector<float>& bias) {
  std::vector<float> sums = bias;
  sums.resize(weights.size() / depth);
  for (std::size_t j = 0; j < sums.size(); ++j) {
    for (int k = 0; k < depth; ++k) sums[j] = std::fma(input[k], weights[j * depth + k], sums[j]);
  }
  return sums;
}

std::vector<float> product_by_row(const float* input, const IntegerWeights& weights, bool rotated,
                                  const std::vector<float>& bias) {
  std::vector<float> row(input, input + weights.depth);
  if (rotated) RotationOps::kBaseline.rotate(row.data(), row.data(), weights.depth);
  const Steps steps = round_row(row);
  std::vector<float> results(weights.scales.size());
  for (i64 j = 0; j < std::ssize(results); ++j) {
    const float scaled = dot(steps, weights, j, 0) * steps.scale;
    results[j] =
        bias.empty() ? scaled * weights.scales[j] : std::fma(scaled, weights.scales[j], bias[j]);
  }
  return results;
}

std::vector<float> product_by_chunk(const float* input, const IntegerWeights& weights,
                                    const std::vector<float>& bias) {
  std::vector<float> sums(weights.values.size() / weights.depth);
  for (i64 first = 0; first < weights.depth; first += 32) {
    const Steps steps = round_chunk(input + first, std::min<i64>(32, weights.depth - first));
    for (i64 j = 0; j < std::ssize(sums); ++j) {
      sums[j] = std::fma(dot(steps, weights, j, first) * steps.scale,
                         weights.scales[weights.block_of(j, first)], sums[j]);
    }
  }
  for (std::size_t j = 0; j < bias.size(); ++j) sums[j] += bias[j];
  return sums;
}

}  // namespace briskgemm::test
