// One phase of a convolution, as an ordinary convolution that writes every so many output pixels.
#pragma once

#include "engine/conv/weights.h"

namespace briskgemm {

// A pass treats the batch as one more axis.
inline constexpr int kBatch = 0;
inline constexpr int kTime = 1;
inline constexpr int kHeight = 2;
inline constexpr int kWidth = 3;
inline constexpr int kAxes = 4;
using Box = std::array<i64, kAxes>;

inline i64 volume(const Box& box) { return box[kBatch] * box[kTime] * box[kHeight] * box[kWidth]; }

// In place of an offset into the image.
inline constexpr i64 kOutside = -1;

inline i64 add_offsets(i64 a, i64 b) { return a == kOutside || b == kOutside ? kOutside : a + b; }

// Its `kernel` counts only the taps of this pass. Its `pad_before` is negative where the first
// output starts inside the image.
struct PassAxis : ConvAxis {
  i64 outputs = 1;
  i64 input_pitch = 0;   // In bytes.
  i64 output_pitch = 0;  // In pixels.
  int first_tap = 0;     // Among the stored ones.

  i64 offset_of(i64 input_position) const {
    return contains(input_position) ? input_position * input_pitch : kOutside;
  }
  bool is_padded() const { return pad_before > 0 || position(outputs - 1, kernel - 1) >= input; }
  // The input positions from the first that `count` outputs read to the last.
  i64 span(i64 count) const { return (count - 1) * stride + reach(); }
};

struct Pass {
  // That of the weights, less the taps that a border region leaves out.
  PassLayout layout;
  const PassWeights* weights;
  std::array<PassAxis, kAxes> axes;
  i64 first_output;  // A pixel.

  // The kernel positions along `axis` in the weights.
  int stored_taps(int axis) const { return weights->layout.taps[axis - kTime].count; }
  int stored_tap_count() const { return weights->layout.rows() * weights->layout.columns(); }

  // Where kernel row `row` and `column` of the layout lie among the stored taps.
  i64 stored_tap(i64 row, i64 column) const {
    const i64 t = axes[kTime].first_tap + row / axes[kHeight].kernel;
    const i64 y = axes[kHeight].first_tap + row % axes[kHeight].kernel;
    return (t * stored_taps(kHeight) + y) * stored_taps(kWidth) + axes[kWidth].first_tap + column;
  }

  bool has_tap(int stored) const {
    for (int axis = kWidth; axis >= kTime; --axis) {
      const int tap = stored % stored_taps(axis) - axes[axis].first_tap;
      if (tap < 0 || tap >= axes[axis].kernel) return false;
      stored /= stored_taps(axis);
    }
    return true;
  }

  // Calls visit(offset in an image) for the input line of each kernel row of an output line.
  template <class Visit>
  void each_line(i64 t, i64 y, Visit visit) const {
    const PassAxis& time = axes[kTime];
    const PassAxis& height = axes[kHeight];
    for (i64 t_tap = 0; t_tap < time.kernel; ++t_tap) {
      const i64 frame = time.offset_of(time.position(t, t_tap));
      for (i64 tap = 0; tap < height.kernel; ++tap) {
        visit(add_offsets(frame, height.offset_of(height.position(y, tap))));
      }
    }
  }

  i64 pixels() const {
    return axes[kBatch].outputs * axes[kTime].outputs * axes[kHeight].outputs *
           axes[kWidth].outputs;
  }
};

// The outputs along an axis of ConvShape fall into this many passes, each with every so many.
inline int pass_period(const ConvShape& shape, int axis) {
  return shape.transposed ? shape.axes[axis].stride : 1;
}

// The pass whose first output pixel is at `start` in time, height and width. Each must be below
// both the output size and pass_period().
Pass make_pass(const ConvShape& shape, const detail::ConvWeights& weights,
               const std::array<int, 3>& start);

}  // namespace briskgemm
