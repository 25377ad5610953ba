// How a convolution's weights fall into steps. What pass_layout() chooses is part of the stored
// format: it depends on neither the CPU, the batch nor the image size.
#pragma once

#include <array>
#include <bit>
#include <optional>
#include <vector>

#include "briskgemm/detail/conv_shape.h"
#include "kernel/key.h"

namespace briskgemm {

using detail::ConvAxis;
using detail::ConvShape;

// The kernel positions of one axis that one phase of the output meets, in the order in which they
// move along the input. An ordinary convolution has one phase; a transposed one has up to `stride`
// that meet any weight.
struct AxisTaps {
  int count;
  int first;
  int step;

  bool operator==(const AxisTaps&) const = default;
};

int phase_count(const ConvAxis& axis, bool transposed);
// `phase` is the lowest kernel position among its taps.
AxisTaps phase_taps(const ConvAxis& axis, bool transposed, int phase);

// What the four bytes of a step are.
enum class Stepping : u8 {
  kChannels,
  kRows,     // One channel, in four rows of the kernel; rows go over time and height.
  kColumns,  // One channel, in four columns of the kernel.
};

// The weights of one phase in each axis.
struct PassLayout {
  std::array<AxisTaps, 3> taps;
  int channels;  // Input channels of a group.
  // Small groups share a vector, and each lane reads its own group's input.
  bool own_lanes;
  Stepping stepping;
  int run_taps;  // Kernel columns that lie in one run. For several, a window holds one group.

  int rows() const { return taps[0].count * taps[1].count; }
  int columns() const { return taps[2].count; }
  // The steps that a group's channels take.
  int planes() const {
    return stepping == Stepping::kChannels ? (channels + kStepDepth - 1) / kStepDepth : channels;
  }
  // Whether a group's channels end within a step.
  bool has_partial_step() const {
    return stepping == Stepping::kChannels && channels % kStepDepth != 0;
  }
  // The bytes of one group in a pixel of steps, and in the run of one Tap.
  i64 group_bytes() const {
    return stepping == Stepping::kChannels ? channels : planes() * kStepDepth;
  }
  i64 run_bytes() const { return run_taps * group_bytes(); }
  i64 steps() const;
  bool is_empty() const { return rows() == 0 || columns() == 0 || channels == 0; }
  // A run is one kernel column, or all of them.
  int runs_in_row() const { return run_taps > 1 ? 1 : columns(); }
  // The kernel rows and columns that one Tap covers.
  int tap_rows() const { return stepping == Stepping::kRows ? kStepDepth : 1; }
  int tap_columns() const { return stepping == Stepping::kColumns ? kStepDepth : run_taps; }

  // With steps along the channels, where the weights of a tap begin in the depth.
  i64 first_byte(i64 tap) const {
    return tap / run_taps * round_up(run_bytes(), kStepDepth) + tap % run_taps * channels;
  }

  // A weight's index among an output channel's plain weights, or -1 past the kernel's edge.
  i32 source(const ConvShape& shape, int row, int column, int channel) const;
  // The same for each byte of each step.
  std::vector<i32> sources(const ConvShape& shape) const;

  bool operator==(const PassLayout&) const = default;
};

bool has_own_lanes(const ConvShape& shape);

// Whether the kernel columns of a pass read neighbouring pixels.
bool has_adjacent_columns(const ConvShape& shape);

// Whether steps have to be moved to the lanes that multiply them.
inline bool spreads(const ConvShape& shape, const PassLayout& layout) {
  return layout.own_lanes &&
         (layout.group_bytes() != kStepDepth || shape.out_channels != shape.groups);
}

// How sliding kernels would read a pass, if its weights suit them: depthwise, or groups of 4, 8 or
// 16 channels in and out.
std::optional<Reading> sliding_reading(const ConvShape& shape, const PassLayout& layout);

// Completes the key of such kernels. `stride` is in columns of the filter.
inline AccessKey with_filter(AccessKey access, const PassLayout& layout, i64 stride,
                             bool signed_image) {
  access.signed_image = signed_image;
  access.filter_columns = layout.columns();
  access.filter_stride = stride;
  if (access.reading == Reading::kSlidingRows) {
    access.has_line_sets = layout.rows() >= kStepDepth;
    access.last_lines = layout.rows() % kStepDepth;
  } else {
    access.group_shift = std::countr_zero<u32>(layout.planes());
  }
  return access;
}

PassLayout pass_layout(const ConvShape& shape, const std::array<AxisTaps, 3>& taps);

// The passes in stored order. A transposed convolution ends with one that has no taps.
std::vector<PassLayout> pass_layouts(const ConvShape& shape);

}  // namespace briskgemm
