#include "engine/conv/regions.h"

#include <algorithm>

#include "engine/sharing.h"

namespace briskgemm {
namespace {

// Of `count` positions from `start` on, `step` apart, how many lie below `limit`.
i64 count_below(i64 start, i64 step, i64 count, i64 limit) {
  return start >= limit ? 0 : std::min(count, ceil_div(limit - start, step));
}

}  // namespace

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
  if (pass.weights->tap_sums.empty() || pass.layout.steps() == 0 || !along.is_padded()) {
    return false;
  }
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
  const Int8Shape& matrix = pass.weights->matrix.shape;
  const double tap_products =
      1.0 * matrix.groups * matrix.columns * pass.layout.steps() * kStepDepth / along.kernel;
  const double cost = (trips - along.kernel) * kRegionTripPixels * tap_products +
                      (regions - 1) * kRegionSetupProducts;
  return saved_taps * tap_products > cost * num_threads;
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
