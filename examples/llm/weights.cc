#include "weights.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>

#include "fbgemm/FbgemmConvert.h"

namespace llm {
namespace {

using briskgemm::WeightType;
using Bytes = std::vector<std::uint8_t>;

constexpr int kBlockSize = 32;
using Block = std::array<float, kBlockSize>;

template <class T>
briskgemm::Span<const T> view_as(const Tensor& tensor) {
  return {reinterpret_cast<const T*>(tensor.bytes.data()), tensor.bytes.size() / sizeof(T)};
}

void widen(const Tensor& tensor, std::size_t first, briskgemm::Span<float> to) {
  const auto halves = view_as<std::uint16_t>(tensor);
  switch (tensor.type) {
    case Tensor::Type::kFloat32:
      std::copy_n(&view_as<float>(tensor)[first], to.size(), to.data());
      return;
    case Tensor::Type::kFloat16:
      return fbgemm::Float16ToFloat_simd(&halves[first], to.data(), to.size());
    case Tensor::Type::kBfloat16:
      return fbgemm::Bfloat16ToFloat_simd(&halves[first], to.data(), to.size());
  }
}

// Starts a GGUF block with its scale in FP16, and returns what to multiply its weights by.
float append_scale(float scale, Bytes& bytes) {
  fbgemm::float16 bits = 0;
  fbgemm::FloatToFloat16_ref(&scale, &bits, 1);
  bytes.push_back(bits & 0xFF);
  bytes.push_back(bits >> 8);
  return scale == 0 ? 0 : 1 / scale;
}

float farthest_from_zero(const Block& block) {
  return std::ranges::max(block, {}, [](float weight) { return std::abs(weight); });
}

void append_q8_0(const Block& block, Bytes& bytes) {
  const float factor = append_scale(std::abs(farthest_from_zero(block)) / 127, bytes);
  for (const float weight : block) bytes.push_back(std::lround(weight * factor) & 0xFF);
}

// The weight that is farthest from zero becomes -8. A byte holds weights i and i + 16, plus 8.
void append_q4_0(const Block& block, Bytes& bytes) {
  const float factor = append_scale(farthest_from_zero(block) / -8, bytes);
  const auto code = [&](int i) { return std::min(15, static_cast<int>(block[i] * factor + 8.5F)); };
  for (int i = 0; i < kBlockSize / 2; ++i) bytes.push_back(code(i) | code(i + kBlockSize / 2) << 4);
}

// The bytes that a GGUF file of this tensor would have.
Bytes round_as_gguf(const Tensor& tensor, const briskgemm::LinearOptions& options) {
  if (options.in_features % kBlockSize != 0) {
    throw std::runtime_error("GGUF's rounding needs rows of a multiple of 32 weights, not " +
                             std::to_string(options.in_features));
  }
  const auto append = options.weight_type == WeightType::kInt4Blocks ? append_q4_0 : append_q8_0;
  const std::size_t count = static_cast<std::size_t>(options.in_features) * options.out_features;
  Bytes bytes;
  Block block;
  for (std::size_t first = 0; first < count; first += kBlockSize) {
    widen(tensor, first, block);
    append(block, bytes);
  }
  return bytes;
}

}  // namespace

Format format_named(const std::string& name) {
  if (name == "fp32") return {WeightType::kFloat32};
  if (name == "fp16") return {WeightType::kFloat16};
  if (name == "bf16") return {WeightType::kBfloat16};
  if (name == "int8") return {WeightType::kInt8};
  if (name == "int8-blocks") return {WeightType::kInt8Blocks};
  if (name == "int4-blocks") return {WeightType::kInt4Blocks};
  if (name == "q8_0") return {.type = WeightType::kInt8Blocks, .rounds_as_gguf = true};
  if (name == "q4_0") return {.type = WeightType::kInt4Blocks, .rounds_as_gguf = true};
  throw std::runtime_error("there are no weights called " + name);
}

briskgemm::Linear<float> read_linear(Checkpoint& checkpoint, const std::vector<Part>& parts,
                                     int inputs, Format format, briskgemm::Activation activation) {
  Tensor weights;
  std::vector<float> bias;
  for (const auto& [name, outputs] : parts) {
    Tensor part = checkpoint.read(name + ".weight", {outputs, inputs});
    if (weights.bytes.empty()) {
      weights = std::move(part);
    } else if (part.type == weights.type) {
      weights.bytes.insert(weights.bytes.end(), part.bytes.begin(), part.bytes.end());
    } else {
      throw std::runtime_error(name + " is of another type than " + parts[0].name);
    }
    std::vector<float> part_bias(outputs);
    if (checkpoint.has(name + ".bias"))
      part_bias = read_vector(checkpoint, name + ".bias", outputs);
    bias.insert(bias.end(), part_bias.begin(), part_bias.end());
  }

  const briskgemm::LinearOptions options{.in_features = inputs,
                                         .out_features = static_cast<int>(bias.size()),
                                         .weight_type = format.type,
                                         .activation = activation};
  if (format.rounds_as_gguf) {
    return {options, briskgemm::GgufWeights{round_as_gguf(weights, options)}, bias};
  }
  if (weights.type == Tensor::Type::kFloat16) {
    return {options, briskgemm::Float16Weights{view_as<std::uint16_t>(weights)}, bias};
  }
  if (weights.type == Tensor::Type::kBfloat16) {
    return {options, briskgemm::Bfloat16Weights{view_as<std::uint16_t>(weights)}, bias};
  }
  return {options, view_as<float>(weights), bias};
}

std::vector<float> read_vector(Checkpoint& checkpoint, const std::string& name, int size) {
  const Tensor tensor = checkpoint.read(name, {size});
  std::vector<float> values(size);
  widen(tensor, 0, values);
  return values;
}

}  // namespace llm
