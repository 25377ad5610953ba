// One phase of a convolution, as an ordinary convolution that writes every so many output pixels.
#pragma once

#include "conv/weights.h"

namespace briskgemm {

// Batch, time, height, width.
inline constexpr int kAxes = 4;
inline constexpr int kWidth = 3;
using Box = std::array<i64, kAxes>;

struct PassAxis {
  i64 inputs;
  i64 outputs;
  i64 taps = 1;
  i64 stride = 1;
  i64 dilation = 1;
  i64 origin = 0;        // What the first tap of the first output reads; padding is below 0.
  i64 input_pitch = 0;   // In bytes.
  i64 output_pitch = 0;  // In pixels.

  i64 source(i64 output, i64 tap) const { return origin + output * stride + tap * dilation; }
  bool is_padded() const { return origin < 0 || source(outputs - 1, taps - 1) >= inputs; }
};

struct Pass {
  PassLayout layout;
  const PassWeights* weights;
  std::array<PassAxis, kAxes> axes;
  i64 first_output;  // A pixel.

  i64 pixels() const {
    return axes[0].outputs * axes[1].outputs * axes[2].outputs * axes[3].outputs;
  }
};

// The pass whose first output pixel is at `start` in time, height and width. Each must be below
// both the output size and pass_period().
Pass make_pass(const ConvShape& shape, const detail::ConvWeights& weights,
               const std::array<int, 3>& start);

inline int pass_period(const ConvShape& shape, int axis) {
  return shape.transposed ? shape.axes[axis].stride : 1;
}

}  // namespace briskgemm
