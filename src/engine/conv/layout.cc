#include "engine/conv/layout.h"

#include <algorithm>
#include <numeric>

namespace briskgemm {
namespace {

// Kernel positions this far apart meet the same outputs.
int tap_period(const ConvAxis& axis) { return axis.stride / std::gcd(axis.stride, axis.dilation); }

}  // namespace

int phase_count(const ConvAxis& axis, bool transposed) {
  return transposed ? std::min(axis.kernel, tap_period(axis)) : 1;
}

AxisTaps phase_taps(const ConvAxis& axis, bool transposed, int phase) {
  if (!transposed) return {axis.kernel, 0, 1};
  const int period = tap_period(axis);
  const int count = static_cast<int>(ceil_div(axis.kernel - phase, period));
  return {count, phase + (count - 1) * period, -period};
}

bool has_own_lanes(const ConvShape& shape) {
  const int inputs = shape.in_channels / shape.groups;
  const int outputs = shape.out_channels / shape.groups;
  // Beyond these, a group fills enough of a step and of a panel by itself.
  return shape.groups > 1 && inputs > 0 &&
         (inputs < kStepDepth || (outputs <= kPanelColumns / 2 && inputs <= 32));
}

bool has_adjacent_columns(const ConvShape& shape) {
  const ConvAxis& width = shape.axes[2];
  return shape.transposed ? width.stride % width.dilation == 0 : width.dilation == 1;
}

std::optional<Reading> sliding_reading(const ConvShape& shape, const PassLayout& layout) {
  // The steps of a line are unrolled, so this bounds the size of the code.
  constexpr i64 kMostLineSteps = 64;
  const int channels = layout.channels;
  if (shape.groups == 1 || shape.out_channels != shape.in_channels || layout.run_taps > 1 ||
      layout.is_empty() || i64{layout.columns()} * layout.planes() > kMostLineSteps ||
      layout.columns() > kMostSlidingColumns) {
    return std::nullopt;
  }
  if (channels == 1 && layout.own_lanes && layout.stepping == Stepping::kRows)
    return Reading::kSlidingRows;
  if (channels == 4 || channels == 8 || channels == 16) return Reading::kSlidingGroups;
  return std::nullopt;
}

PassLayout pass_layout(const ConvShape& shape, const std::array<AxisTaps, 3>& taps) {
  PassLayout layout{taps, shape.in_channels / shape.groups, has_own_lanes(shape),
                    Stepping::kChannels, 1};
  if (!layout.own_lanes) {
    if (shape.groups == 1 && has_adjacent_columns(shape)) {
      layout.run_taps = std::max(layout.columns(), 1);
    }
  } else if (layout.channels % kStepDepth != 0) {
    const bool fewer_across = layout.rows() * ceil_div(layout.columns(), kStepDepth) <
                              layout.columns() * ceil_div(layout.rows(), kStepDepth);
    layout.stepping = fewer_across ? Stepping::kColumns : Stepping::kRows;
  }
  return layout;
}

std::vector<PassLayout> pass_layouts(const ConvShape& shape) {
  const auto count = [&](int d) { return phase_count(shape.axes[d], shape.transposed); };
  const auto taps = [&](int d, int phase) {
    return phase_taps(shape.axes[d], shape.transposed, phase);
  };
  std::vector<PassLayout> layouts;
  for (int t = 0; t < count(0); ++t) {
    for (int y = 0; y < count(1); ++y) {
      for (int x = 0; x < count(2); ++x) {
        layouts.push_back(pass_layout(shape, {taps(0, t), taps(1, y), taps(2, x)}));
      }
    }
  }
  if (shape.transposed) layouts.push_back(pass_layout(shape, {}));
  return layouts;
}

i64 PassLayout::steps() const {
  if (stepping == Stepping::kRows) return ceil_div(rows(), kStepDepth) * columns() * channels;
  if (stepping == Stepping::kColumns) return rows() * ceil_div(columns(), kStepDepth) * channels;
  return i64{rows()} * runs_in_row() * ceil_div(i64{run_taps} * channels, kStepDepth);
}

i32 PassLayout::source(const ConvShape& shape, int row, int column, int channel) const {
  if (row >= rows() || column >= columns()) return -1;
  const auto position = [&](int d, int tap) { return taps[d].first + tap * taps[d].step; };
  const int t = position(0, row / taps[1].count);
  const int y = position(1, row % taps[1].count);
  const int tap = (t * shape.axes[1].kernel + y) * shape.axes[2].kernel + position(2, column);
  return tap * channels + channel;
}

std::vector<i32> PassLayout::sources(const ConvShape& shape) const {
  std::vector<i32> order;
  for (int row = 0; row < rows(); row += tap_rows()) {
    for (int column = 0; column < columns(); column += tap_columns()) {
      for (int k = 0; k < run_taps * channels; ++k) {
        if (stepping == Stepping::kChannels) {
          order.push_back(source(shape, row, column + k / channels, k % channels));
          continue;
        }
        for (int i = 0; i < kStepDepth; ++i) {
          order.push_back(stepping == Stepping::kRows ? source(shape, row + i, column, k)
                                                      : source(shape, row, column + i, k));
        }
      }
      order.resize(round_up(std::ssize(order), kStepDepth), -1);
    }
  }
  return order;
}

}  // namespace briskgemm
