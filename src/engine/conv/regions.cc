#include "engine/conv/regions.h"

#include <algorithm>

namespace briskgemm {
namespace {

// Of `count` positions from `start` on, `step` apart, how many lie below `limit`.
i64 count_below(i64 start, i64 step, i64 count, i64 limit) {
  return start >= limit ? 0 : std::min(count, ceil_div(limit - start, step));
}

}  // namespace

Stretch stretch_from(const PassAxis& axis, i64 first) {
  const auto taps_below = [&](i64 limit) {
    return count_below(axis.source(first, 0), axis.dilation, axis.taps, limit);
  };
  const auto outputs_below = [&](i64 tap, i64 limit) {
    return count_below(axis.source(0, tap), axis.stride, axis.outputs, limit);
  };
  const Range taps{taps_below(0), taps_below(axis.inputs)};
  // It ends when the tap before enters the image, or the last one leaves it.
  i64 end = axis.outputs;
  if (taps.begin > 0) end = std::min(end, outputs_below(taps.begin - 1, 0));
  if (taps.end > 0) end = std::min(end, outputs_below(taps.end - 1, axis.inputs));
  return {{first, end}, taps};
}

bool is_worth_cutting(const Pass& pass, int axis, int num_threads) {
  // What one more region costs a thread: a trip through each tap's weights, in pixels' worth of
  // multiplying by them, and setting up, in products.
  constexpr double kTripPixels = 3, kSetupProducts = 200'000;
  const PassAxis& along = pass.axes[axis];
  if (pass.weights->tap_sums.empty() || pass.layout.steps() == 0 || !along.is_padded())
    return false;
  const i64 pixels_across = pass.pixels() / along.outputs;
  i64 saved = 0, trips = -along.taps, regions = -1;
  for (i64 first = 0; first < along.outputs;) {
    const Stretch stretch = stretch_from(along, first);
    saved += (along.taps - stretch.taps.size()) * stretch.outputs.size() * pixels_across;
    trips += stretch.taps.size();
    ++regions;
    first = stretch.outputs.end;
  }
  const Int8Shape& matrix = pass.weights->matrix.shape;
  const double tap_products =
      1.0 * matrix.groups * matrix.columns * pass.layout.steps() * kStepDepth / along.taps;
  return saved * tap_products >
         (trips * kTripPixels * tap_products + regions * kSetupProducts) * num_threads;
}

Pass narrowed(const Pass& pass, int axis, const Stretch& stretch) {
  Pass part = pass;
  PassAxis& along = part.axes[axis];
  part.first_output += stretch.outputs.begin * along.output_pitch;
  along.origin = along.source(stretch.outputs.begin, stretch.taps.begin);
  along.outputs = stretch.outputs.size();
  along.taps = stretch.taps.size();
  along.first_tap = stretch.taps.begin;
  part.layout.taps[axis - 1].count = static_cast<int>(along.taps);
  if (axis == kWidth && part.layout.run_taps > 1)
    part.layout.run_taps = std::max(part.layout.columns(), 1);
  return part;
}

}  // namespace briskgemm
