// Everything about a layer but its arrays, in the form in which it is saved.
#pragma once

#include <array>

#include "base/numbers.h"
#include "briskgemm/detail/conv_shape.h"
#include "briskgemm/detail/layer.h"

namespace briskgemm::detail {

// How the weights lie in memory. WeightType::kInt8 may be held in blocks; make.cc says when.
enum class WeightLayout : u8 { kInt8, kFloats, kBlocks };

// Any bits may be read into these fields. check() says if they make sense.
struct LayerSpec {
  struct Axis {
    i32 kernel = 1;
    i32 stride = 1;
    i32 dilation = 1;
    i32 pad_before = 0;
    i32 pad_after = 0;
    i32 output_pad = 0;

    bool operator==(const Axis&) const = default;
  };

  i32 dimensions = 0;  // 0 for a Linear.
  i32 input_element = 0;
  i32 output_element = 0;
  i32 weight_code = 0;
  i32 in_channels = 0;
  i32 out_channels = 0;
  i32 groups = 1;
  i32 transposed = 0;
  i32 function_code = 0;
  float min = 0;
  float max = 0;
  Quantization input;
  Quantization output;
  Quantization residual;
  std::array<Axis, 3> axes;  // Time, height, width; the last `dimensions` are in use.

  // The rest is new in version 2, and is zero in version 1.
  float slope = 0;
  i32 block_chunks = 0;  // The chunks in a whole block, or 0 unless the weights are in blocks.
  u8 float_scales = 0;   // Of blocks, whose scales are otherwise FP16.
  u8 zero_points = 0;
  u8 rotated = 0;
  u8 omits_bias = 0;

  // Checks what the caller's options decide, which is all up to `slope`.
  void check_options(const char* where) const;
  void check(const char* where) const;

  Element input_type() const { return static_cast<Element>(input_element); }
  Element output_type() const { return static_cast<Element>(output_element); }
  WeightType weight_type() const { return static_cast<WeightType>(weight_code); }
  ActivationFunction function() const { return static_cast<ActivationFunction>(function_code); }
  bool is_conv() const { return dimensions != 0; }
  bool asks_for_blocks() const {
    return weight_type() == WeightType::kInt4Blocks || weight_type() == WeightType::kInt8Blocks;
  }
  WeightLayout weight_layout() const {
    if (block_chunks != 0) return WeightLayout::kBlocks;
    return weight_type() == WeightType::kInt8 ? WeightLayout::kInt8 : WeightLayout::kFloats;
  }
  // For no images, of one pixel.
  ConvShape shape() const;
  // Weights of one output channel.
  int depth() const { return shape().depth(); }
};

// Both give a spec that has passed check_options().
LayerSpec spec_of(LayerClass type, const LinearOptions& options);
LayerSpec spec_of(LayerClass type, const ConvOptions& options);

// As the enumerator is spelled.
const char* name_of(WeightType type);

inline bool is_given(Quantization quantization) {
  return quantization.scale != 0 || quantization.zero_point != 0;
}

struct ByteRange {
  int least;
  int most;
};

constexpr ByteRange range_of(Element element) {
  return element == Element::kInt8 ? ByteRange{-128, 127} : ByteRange{0, 255};
}

// For Element::kFloat, `quantization` must not be given.
void check_quantization(const char* where, const char* name, Quantization quantization,
                        Element element);

// The scale of one output channel's int8 weights. A dead channel's may be 0.
void check_channel_scale(const char* where, i64 channel, float scale);

}  // namespace briskgemm::detail
