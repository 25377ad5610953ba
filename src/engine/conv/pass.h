// One phase of a convolution, as an ordinary convolution that writes every so many output pixels.
#pragma once

#include "engine/conv/weights.h"

namespace briskgemm {

// Batch, time, height, width.
inline constexpr int kAxes = 4;
inline constexpr int kWidth = 3;
using Box = std::array<i64, kAxes>;

// In place of an offset into the image.
inline constexpr i64 kOutside = -1;

inline i64 add_offsets(i64 a, i64 b) { return a == kOutside || b == kOutside ? kOutside : a + b; }

struct PassAxis {
  i64 inputs;
  i64 outputs;
  i64 taps = 1;
  i64 stride = 1;
  i64 dilation = 1;
  i64 origin = 0;        // What the first tap of the first output reads; padding is below 0.
  i64 input_pitch = 0;   // In bytes.
  i64 output_pitch = 0;  // In pixels.
  i64 first_tap = 0;     // Among the stored ones.

  i64 source(i64 output, i64 tap) const { return origin + output * stride + tap * dilation; }
  i64 offset_of(i64 position) const {
    return position >= 0 && position < inputs ? position * input_pitch : kOutside;
  }
  bool is_padded() const { return origin < 0 || source(outputs - 1, taps - 1) >= inputs; }
};

struct Pass {
  PassLayout layout;
  const PassWeights* weights;
  std::array<PassAxis, kAxes> axes;
  i64 first_output;  // A pixel.
  // Kernel positions in the weights, of which `layout` may name only some.
  std::array<int, 3> stored_taps;

  // Where kernel row `row` and `column` of the layout lie among the stored taps.
  i64 stored_tap(i64 row, i64 column) const {
    const i64 t = axes[1].first_tap + row / axes[2].taps,
              y = axes[2].first_tap + row % axes[2].taps;
    return (t * stored_taps[1] + y) * stored_taps[2] + axes[kWidth].first_tap + column;
  }

  bool has_tap(int stored) const {
    for (int d = kWidth; d > 0; stored /= stored_taps[--d]) {
      const i64 tap = stored % stored_taps[d - 1] - axes[d].first_tap;
      if (tap < 0 || tap >= axes[d].taps) return false;
    }
    return true;
  }

  // Calls visit(offset in an image) for the input line of each kernel row of an output line.
  template <class Visit>
  void each_line(i64 t, i64 y, Visit visit) const {
    const PassAxis &time = axes[1], &height = axes[2];
    for (i64 t_tap = 0; t_tap < time.taps; ++t_tap) {
      const i64 plane = time.offset_of(time.source(t, t_tap));
      for (i64 tap = 0; tap < height.taps; ++tap)
        visit(add_offsets(plane, height.offset_of(height.source(y, tap))));
    }
  }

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
