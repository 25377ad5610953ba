// Everything about a layer but its arrays, in the form in which it is saved.
#pragma once

#include <array>

#include "base/numbers.h"
#include "briskgemm/detail/conv_shape.h"
#include "briskgemm/detail/layer.h"

namespace briskgemm::detail {

// Every field takes four bytes, and any bits may be read into it. check() says if they make sense.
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
  i32 gelu = 0;
  float min = 0;
  float max = 0;
  Quantization input;
  Quantization output;
  Quantization residual;
  std::array<Axis, 3> axes;  // Time, height, width; the last `dimensions` are in use.

  void check(const char* where) const;

  Element input_type() const { return static_cast<Element>(input_element); }
  Element output_type() const { return static_cast<Element>(output_element); }
  WeightType weight_type() const { return static_cast<WeightType>(weight_code); }
  bool is_conv() const { return dimensions != 0; }
  // For no images, of one pixel.
  ConvShape shape() const;
  // Weights of one output channel.
  int depth() const { return shape().depth(); }
};

// Both give a checked spec.
LayerSpec spec_of(LayerClass type, const LinearOptions& options);
LayerSpec spec_of(LayerClass type, const ConvOptions& options);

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

}  // namespace briskgemm::detail
