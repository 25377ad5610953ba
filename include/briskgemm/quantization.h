// How bytes stand for real numbers, at the edges of a statically quantized network.
#pragma once

#include <cstdint>

#include "briskgemm/span.h"

namespace briskgemm {

/// A byte q stands for scale * (q - zero_point). The default means "not given".
struct Quantization {
  float scale = 0;
  std::int32_t zero_point = 0;
};

/// The finest quantization that covers `min`, `max` and 0, however small or large they are. T is
/// std::uint8_t or std::int8_t. A range of 0 alone, or the empty (+inf, -inf), gets scale 1.
template <class T>
Quantization choose_quantization(float min, float max);

/// As ONNX's QuantizeLinear: divides by the scale, rounds to nearest with ties to even, adds the
/// zero point and saturates. NaN gives the lowest byte. The arrays have the same size and lie
/// apart.
void quantize(Span<const float> from, Quantization quantization, Span<std::uint8_t> to);
void quantize(Span<const float> from, Quantization quantization, Span<std::int8_t> to);

/// As ONNX's DequantizeLinear: scale * float(q - zero_point).
void dequantize(Span<const std::uint8_t> from, Quantization quantization, Span<float> to);
void dequantize(Span<const std::int8_t> from, Quantization quantization, Span<float> to);

}  // namespace briskgemm
