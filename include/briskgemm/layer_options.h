// What describes a Linear or a Conv.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>

#include "briskgemm/activation.h"
#include "briskgemm/quantization.h"
#include "briskgemm/span.h"

namespace briskgemm {

/// How a layer keeps its weights. Saved layers hold these numbers.
enum class WeightType : std::uint8_t {
  kInt8 = 0,  ///< With a scale for each output channel.
  kFloat16 = 1,
  kBfloat16 = 2,
  kFloat32 = 3,
  kInt4Blocks = 4,  ///< With a scale for every 32 weights, or as BlockWeights say.
  kInt8Blocks = 5,  ///< Likewise.
};

/// The bits of IEEE half-precision weights, in the same order as float ones.
struct Float16Weights {
  Span<const std::uint16_t> bits;
};

/// The bits of bfloat16 weights, in the same order as float ones.
struct Bfloat16Weights {
  Span<const std::uint16_t> bits;
};

/// Weights that are int8 already, in the same order as float ones. A weight is
/// scale * (value - zero point). Of unsigned weights, subtract 128 from values and zero points.
struct QuantizedWeights {
  Span<const std::int8_t> values;
  Span<const float> scales;               ///< One for each output channel, or one for all.
  Span<const std::int8_t> zero_points{};  ///< Likewise, or none.
};

struct LinearOptions {
  int in_features = 0;
  int out_features = 0;
  WeightType weight_type = WeightType::kInt8;  ///< All others need float input.
  Activation activation{};
  Quantization input{};     ///< Required for byte input, refused for floats.
  Quantization output{};    ///< Required for byte output, refused for floats.
  Quantization residual{};  ///< Required to add a residual to byte output, refused for floats.
};

/// A number for each spatial dimension, outermost first: {width}, {height, width} or
/// {time, height, width}.
class Dims {
 public:
  constexpr Dims() = default;
  /// Both throw std::invalid_argument for more than three numbers.
  Dims(std::initializer_list<int> values) : Dims(Span<const int>(values)) {}
  explicit Dims(Span<const int> values);

  int size() const { return size_; }
  int operator[](int dimension) const { return begin()[dimension]; }
  const int* begin() const { return values_.data(); }
  const int* end() const { return values_.data() + size_; }

  friend bool operator==(const Dims& a, const Dims& b) {
    return a.size_ == b.size_ && a.values_ == b.values_;
  }
  friend bool operator!=(const Dims& a, const Dims& b) { return !(a == b); }

 private:
  std::array<int, 3> values_{};
  int size_ = 0;
};

/// `kernel` decides the number of dimensions. Each other Dims has as many numbers, or none.
struct ConvOptions {
  int in_channels = 0;
  int out_channels = 0;
  Dims kernel{};
  Dims stride{};         ///< Ones by default.
  Dims padding{};        ///< Zeros by default. Padding reads as the real number 0.
  Dims padding_after{};  ///< On the trailing sides, where it differs from `padding`.
  Dims dilation{};       ///< Ones by default.
  int groups = 1;        ///< `in_channels` for a depthwise convolution.
  bool transposed = false;
  Dims output_padding{};  ///< Added to the output size of a transposed convolution.
  Activation activation{};
  Quantization input{};     ///< Required.
  Quantization output{};    ///< Required for byte output, refused for floats.
  Quantization residual{};  ///< Required to add a residual to byte output, refused for floats.
};

}  // namespace briskgemm
