#include "engine/conv/regions.h"

#include <algorithm>

#include "engine/sharing.h"

namespace briskgemm {
namespace {

// Of `count` positions from `start` on, `step` apart, how many lie below `limit`.
i64 count_below(i64 start, i64 step, i64 count, i64 limit) {
  return start >= limit ? 0 : std::min(count, ceil_div(limit - start, step));
}

// So few columns run along the depth, where copying a pixel takes longer than multiplying it.
bool is_thin(const PassLayout& layout, const Int8Shape& matrix) {
  return matrix.columns <= kMostThinColumns && layout.run_bytes() >= kLeastThinRunBytes;
}

// Adds the weights of a panel at `depth` to `sums`, which has an entry for each of `columns`.
void add_weights(const u8* panel, Range depth, i64 columns, i32* sums) {
  i32 by_byte[kPanelStepBytes] = {};
  for (i64 k = depth.begin / kStepDepth * kStepDepth; k < depth.end; k += kStepDepth) {
    const auto* const step = reinterpret_cast<const i8*>(panel) + k * kPanelColumns;
    if (k >= depth.begin && k + kStepDepth <= depth.end) {
      for (int i = 0; i < kPanelStepBytes; ++i) by_byte[i] += step[i];
      continue;
    }
    for (int i = 0; i < kPanelStepBytes; ++i) {
      const i64 at = k + i % kStepDepth;
      if (at >= depth.begin && at < depth.end) by_byte[i] += step[i];
    }
  }
  for (i64 i = 0; i < columns * kStepDepth; ++i) sums[i / kStepDepth] += by_byte[i];
}

}  // namespace

std::vector<i32> sum_taps(const ConvShape& shape, const PassLayout& layout,
                          const Int8Weights& matrix) {
  // With fewer, the sums would take more than a quarter of the weights' memory.
  constexpr int kFewestChannels = 16;
  const i64 taps = i64{layout.rows()} * layout.columns();
  if (layout.own_lanes || layout.stepping != Stepping::kChannels ||
      sliding_reading(shape, layout) || layout.channels < kFewestChannels ||
      (taps < 2 && !is_thin(layout, matrix.shape))) {
    return {};
  }
  const i64 columns = i64{matrix.shape.groups} * matrix.shape.columns;
  std::vector<i32> tap_sums(taps * columns);
  for (i64 panel = 0; panel < matrix.shape.groups * group_panels(matrix.shape); ++panel) {
    const i64 first = first_column(matrix.shape, panel);
    const i64 end = first_column(matrix.shape, panel + 1);
    for (i64 tap = 0; tap < taps; ++tap) {
      const i64 k = layout.first_byte(tap);
      add_weights(panel_at(matrix, panel), {k, k + layout.channels}, end - first,
                  &tap_sums[tap * columns + first]);
    }
  }
  return tap_sums;
}

Stretch stretch_from(const PassAxis& axis, i64 first) {
  const auto taps_below = [&](i64 limit) {
    return count_below(axis.position(first, 0), axis.dilation, axis.kernel, limit);
  };
  const auto outputs_below = [&](i64 tap, i64 limit) {
    return count_below(axis.position(0, tap), axis.stride, axis.outputs, limit);
  };
  const Range taps{taps_below(0), taps_below(axis.input)};
  // It ends when the tap before enters the image, or the last one leaves it.
  i64 end = axis.outputs;
  if (taps.begin > 0) end = std::min(end, outputs_below(taps.begin - 1, 0));
  if (taps.end > 0) end = std::min(end, outputs_below(taps.end - 1, axis.input));
  return {{first, end}, taps};
}

bool is_worth_cutting(const Pass& pass, int axis, int num_threads) {
  const PassAxis& along = pass.axes[axis];
  const Int8Shape& matrix = pass.weights->matrix.shape;
  if (pass.weights->tap_sums.empty() || !along.is_padded()) return false;
  // Even a single region costs the adding up of the taps that it leaves out.
  const double products =
      1.0 * pass.pixels() * matrix.groups * std::max(matrix.columns, kPanelColumns) * matrix.depth;
  if (products < kRegionSetupProducts / 4 || pass.layout.is_empty()) return false;
  // A run can be cut only between steps.
  if (axis == kWidth && pass.layout.run_taps > 1 && pass.layout.has_partial_step()) return false;
  const i64 pixels_across = pass.pixels() / along.outputs;
  i64 saved_taps = 0;
  i64 trips = 0;
  i64 regions = 0;
  for (i64 first = 0; first < along.outputs;) {
    const Stretch stretch = stretch_from(along, first);
    saved_taps += (along.kernel - stretch.taps.size()) * stretch.outputs.size() * pixels_across;
    trips += stretch.taps.size();
    ++regions;
    first = stretch.outputs.end;
  }
  const bool thin = is_thin(pass.layout, matrix);
  const i64 lanes = thin ? matrix.columns : round_up(matrix.columns, kPanelColumns);
  const double tap_products =
      1.0 * matrix.groups * lanes * pass.layout.steps() * kStepDepth / along.kernel;
  // Regions have no padding, so they read the image where it lies.
  const double saved_copying =
      thin ? kCopiedByteProducts * pass.pixels() * matrix.groups * pass.layout.channels : 0;
  const double cost = (trips - along.kernel) * kRegionTripPixels * tap_products +
                      (regions - 1) * kRegionSetupProducts;
  return saved_taps * tap_products + saved_copying > cost * num_threads;
}

Pass narrowed(const Pass& pass, int axis, const Stretch& stretch) {
  Pass region = pass;
  PassAxis& along = region.axes[axis];
  region.first_output += stretch.outputs.begin * along.output_pitch;
  // A stretch without taps reads nothing, so its position doesn't matter.
  if (stretch.taps.size() > 0) {
    along.pad_before = static_cast<int>(-along.position(stretch.outputs.begin, stretch.taps.begin));
  }
  along.outputs = stretch.outputs.size();
  along.kernel = static_cast<int>(stretch.taps.size());
  along.first_tap = static_cast<int>(stretch.taps.begin);
  region.layout.taps[axis - kTime].count = along.kernel;
  if (axis == kWidth && region.layout.run_taps > 1) {
    region.layout.run_taps = std::max(along.kernel, 1);
  }
  return region;
}

}  // namespace briskgemm
