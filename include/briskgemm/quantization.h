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

/// The finest quantization that covers `min`, `max` and 0. T is std::uint8_t or std::int8_t.
template <class T>
Quantization choose_quantization(float min, float max);

/// Rounds to the nearest byte, ties to even, and saturates. The arrays have the same size.
void quantize(Span<const float> from, Quantization quantization, Span<std::uint8_t> to);
void quantize(Span<const float> from, Quantization quantization, Span<std::int8_t> to);

void dequantize(Span<const std::uint8_t> from, Quantization quantization, Span<float> to);
void dequantize(Span<const std::int8_t> from, Quantization quantization, Span<float> to);

}  // namespace briskgemm
