#include "engine/conv/fastest_layout.h"

#include <algorithm>
#include <unordered_map>

#include "briskgemm/detail/int8_weights.h"
#include "engine/sharing.h"

namespace briskgemm {
namespace {

// Beyond this, a group's steps are too many to spread or to interleave.
constexpr int kMostChannels = 64;

// The input pixels along an axis that each output pixel adds to a window.
double new_pixels(const ConvShape& shape, const PassLayout& layout, int axis) {
  return shape.transposed ? 1 : std::min(shape.axes[axis].stride, layout.taps[axis].count);
}

// Of 16 output channels of one pixel, in the time that a wide tile takes for a vector's step. The
// figures are a least-squares fit to 260 random layers in every layout, on Zen 5. There the chosen
// layout takes 1% longer than the best on average, and 36% at worst.
double cost(const ConvShape& shape, const PassLayout& layout) {
  const i64 outputs = shape.out_channels / shape.groups;
  const auto steps = static_cast<double>(layout.steps());
  const double lines = layout.stepping == Stepping::kRows
                           ? static_cast<double>(ceil_div(layout.rows(), kStepDepth))
                           : new_pixels(shape, layout, 0) * new_pixels(shape, layout, 1);
  const double pixels = lines * new_pixels(shape, layout, 2);
  const bool may_slide = shape.transposed || shape.axes[2].stride <= kMostSlidingStride;
  if (may_slide && sliding_reading(shape, layout)) return 0.7 * steps + 3 * pixels + 3;

  const double copied_vectors = 1.0 * layout.planes() / outputs;
  const double copying =
      pixels * copied_vectors * (layout.stepping == Stepping::kChannels ? 7.5 : 10);
  if (layout.own_lanes) {
    const double permutations = std::max(1.0, copied_vectors) * (layout.has_partial_step() ? 2 : 1);
    const double spreading = spreads(shape, layout) ? layout.planes() * (10 + permutations / 2) : 0;
    // A few groups leave lanes idle.
    const double lanes_for_each =
        1.0 * round_up(shape.out_channels, kPanelColumns) / shape.out_channels;
    return copying + (pixels * spreading + 2 * steps + 2) * lanes_for_each;
  }
  const auto panels = static_cast<double>(ceil_div(outputs, kPanelColumns));
  const double runs = steps / ceil_div(layout.run_bytes(), kStepDepth);
  double products = steps * std::max(panels, 1.3);
  if (outputs <= kMostThinColumns) {
    const double vectors = runs * ceil_div(layout.run_bytes(), kPanelStepBytes);
    products = std::min(products, vectors * (outputs + 1) + 16);
  }
  // A window of one group is copied pixel by pixel.
  const double own_copy = shape.groups > 1 && layout.run_taps > 1 ? 10 * pixels : 0;
  const double group = products + own_copy + 0.4 * runs + 3.4 * panels + 3;
  return copying + group * kPanelColumns / outputs;
}

}  // namespace

PassLayout fastest_layout(const ConvShape& shape, const PassLayout& stored) {
  if (stored.is_empty() || shape.out_channels == 0 || stored.channels > kMostChannels ||
      sliding_reading(shape, stored)) {
    return stored;
  }
  PassLayout fastest = stored;
  double to_beat = 0.9 * cost(shape, stored);  // A second copy has to be worth its memory.
  const auto consider = [&](bool own_lanes, Stepping stepping, int run_taps) {
    const PassLayout layout{.taps = stored.taps,
                            .channels = stored.channels,
                            .own_lanes = own_lanes,
                            .stepping = stepping,
                            .run_taps = run_taps};
    if (layout.steps() * kStepDepth > detail::kMaxDepth || cost(shape, layout) >= to_beat) return;
    fastest = layout;
    to_beat = cost(shape, layout);
  };
  for (const Stepping stepping : {Stepping::kChannels, Stepping::kRows, Stepping::kColumns}) {
    // Channels that fill their steps gain nothing from other steps.
    if (stepping != Stepping::kChannels && stored.channels % kStepDepth == 0) continue;
    consider(/*own_lanes=*/false, stepping, 1);
    if (shape.groups > 1) consider(/*own_lanes=*/true, stepping, 1);
  }
  if (has_adjacent_columns(shape))
    consider(/*own_lanes=*/false, Stepping::kChannels, stored.columns());
  return fastest;
}

std::vector<i32> places_in(const ConvShape& shape, const PassLayout& layout,
                           const PassLayout& stored) {
  std::unordered_map<i32, i32> place_of_source;
  i32 place = 0;
  for (const i32 source : stored.sources(shape)) place_of_source[source] = place++;
  std::vector<i32> places = layout.sources(shape);
  for (i32& entry : places) {
    if (entry >= 0) entry = place_of_source.at(entry);
  }
  return places;
}

}  // namespace briskgemm
