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
  const int inputs = shape.in_channels / shape.groups, outputs = shape.out_channels / shape.groups;
  // Beyond these, a group fills enough of a step and of a panel by itself.
  return shape.groups > 1 && inputs > 0 &&
         (inputs < kStepDepth || (outputs <= kPanelColumns / 2 && inputs <= 32));
}

PassLayout pass_layout(const ConvShape& shape, const std::array<AxisTaps, 3>& taps) {
  PassLayout layout{taps, shape.in_channels / shape.groups, has_own_lanes(shape),
                    Stepping::kChannels, 1};
  if (!layout.own_lanes) {
    const ConvAxis& width = shape.axes[2];
    const bool adjacent =
        shape.transposed ? width.stride % width.dilation == 0 : width.dilation == 1;
    if (shape.groups == 1 && adjacent) layout.run_taps = std::max(layout.columns(), 1);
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
  return i64{rows()} * (columns() / run_taps) * ceil_div(i64{run_taps} * channels, kStepDepth);
}

std::vector<i32> PassLayout::sources(const ConvShape& shape) const {
  std::vector<i32> order;
  const auto add = [&](int row, int column, int channel) {
    if (row >= rows() || column >= columns()) return order.push_back(-1);
    const auto position = [&](int d, int tap) { return taps[d].first + tap * taps[d].step; };
    const int t = position(0, row / taps[1].count), y = position(1, row % taps[1].count);
    const int tap = (t * shape.axes[1].kernel + y) * shape.axes[2].kernel + position(2, column);
    order.push_back(tap * channels + channel);
  };
  const int row_step = stepping == Stepping::kRows ? kStepDepth : 1;
  const int column_step = stepping == Stepping::kColumns ? kStepDepth : run_taps;
  for (int row = 0; row < rows(); row += row_step) {
    for (int column = 0; column < columns(); column += column_step) {
      for (int k = 0; k < run_taps * channels; ++k) {
        if (stepping == Stepping::kChannels) add(row, column + k / channels, k % channels);
        for (int i = 0; stepping == Stepping::kRows && i < kStepDepth; ++i) add(row + i, column, k);
        for (int i = 0; stepping == Stepping::kColumns && i < kStepDepth; ++i)
          add(row, column + i, k);
      }
      order.resize(round_up(static_cast<i64>(order.size()), kStepDepth), -1);
    }
  }
  return order;
}

}  // namespace briskgemm
