#include "engine/conv/winograd/plan.h"

#include <algorithm>

#include "engine/conv/winograd/transforms.h"
#include "engine/sharing.h"

namespace briskgemm {
namespace {

// The figures are from Zen 5, with 1 MiB of L2.
//
// Four panels fill a cache line of a byte output.
constexpr i64 kBlockColumns = 64;
// Cutting the channels makes the sums take more trips to memory: 128 at a time are 4% slower.
constexpr i64 kMostBlockChannels = 512;
// From 2 to 7 the speed is the same.
constexpr i64 kBandTiles = 4;
// Filters are kept while they fit this much of L2. With 64 channels that gains 3%, and with 128,
// which just outgrow L2, it would lose 8%.
constexpr i64 kL2PercentForFilters = 60;
constexpr i64 kTilesWithKeptFilters = 12;
// Otherwise each block of tiles transforms them anew. With 256 channels, blocks of up to 18, 36, 72
// and 128 tiles give 1.31, 1.50, 1.58 and 1.59 times the direct speed. Patches stream well from L3,
// so their limit only bounds the scratch.
constexpr i64 kFewestBlockTiles = 16;
constexpr i64 kMostBlockTiles = 128;
constexpr i64 kMostPatchBytes = 3 << 20;

// Along one axis.
struct Cover {
  i64 tiles;
  i64 points;
};

Cover cover(i64 outputs) {
  const i64 tiles = ceil_div(outputs, kTileSide);
  const bool ends_short = outputs % kTileSide != 0 && outputs % kTileSide <= kShortSide;
  return {tiles, tiles * kPatchSide - (ends_short ? kPatchSide - kShortPoints : 0)};
}

// As TileBlock covers them.
Cover cover_lines(Range lines, i64 height) {
  const i64 in_first_image = std::min(lines.size(), height - lines.begin % height);
  const i64 images = (lines.size() - in_first_image) / height;
  const Cover first = cover(in_first_image);
  const Cover whole = cover(height);
  const Cover last = cover((lines.size() - in_first_image) % height);
  return {first.tiles + images * whole.tiles + last.tiles,
          first.points + images * whole.points + last.points};
}

// The direct kernels leave out the taps that read padding, wherever that matters.
float taps_in_image(const ConvShape& shape, int axis) {
  const ConvAxis& along = shape.axes[axis];
  const i64 outputs = shape.output_size(axis);
  i64 taps = 0;
  for (int tap = 0; tap < kFilterSide; ++tap) {
    const i64 first = along.position(0, tap);
    taps += std::max<i64>(std::min<i64>(first + outputs, along.input) - std::max<i64>(first, 0), 0);
  }
  return static_cast<float>(taps) / static_cast<float>(outputs);
}

float direct_step_time(const WinogradCosts& costs, Dot dot) {
  if (traits(dot).widens) return costs.widened_step;
  if (traits(dot).burst_steps != 0) return costs.burst_step;
  return dot == Dot::kPairs ? costs.pair_step : costs.byte_step;
}

}  // namespace

std::optional<Share> winograd_share(const ConvShape& shape, const detail::ConvWeights& weights,
                                    int thread_id, int num_threads) {
  const PassWeights& pass = weights.passes.front();
  const ConvAxis& time = shape.axes[0];
  if (pass.least_sums.empty() || time.pad_before != 0 || time.pad_after != 0) return std::nullopt;
  // The direct kernels would read other panels than those that the shares count.
  if (pass.faster) return std::nullopt;
  const i64 pixels = shape.output_pixels();
  const double products = static_cast<double>(pixels) * shape.out_channels * shape.depth();
  if (products < kFewestWinogradProducts * num_threads || pixels < kFewestWinogradPixels ||
      pass.layout.channels < kFewestWinogradChannels) {
    return std::nullopt;
  }
  const Work work{.rows = pixels / shape.output_size(2),
                  .panels = std::ssize(pass.least_sums) / kPanelColumns,
                  .row_cost = shape.groups > 1 ? kRowCostOfGroups : kRowCostCopied};
  if (work.rows * work.panels < kFewestLinePanels * (num_threads - 1)) return std::nullopt;
  return partition(work, thread_id, num_threads);
}

WinogradPlan plan_winograd(const ConvShape& shape, Range lines, i64 columns, Machine machine) {
  const Backend& backend = backend_of(machine.target);
  const i64 width = shape.output_size(2);
  const Cover across = cover(width);
  const Cover down = cover_lines(lines, shape.output_size(1));
  const i64 tiles = across.tiles * down.tiles;
  const i64 channels = shape.in_channels / shape.groups;
  // Groups are all alike, so the times are those of one.
  const i64 group_columns = std::min<i64>(columns, shape.out_channels / shape.groups);
  const i64 panels = ceil_div(group_columns, kPanelColumns);

  WinogradPlan plan{};
  plan.target = machine.target;
  const AccessKey access{.target = machine.target, .dot = Dot::kWords};
  plan.launch_columns =
      std::min<i64>(kBlockColumns, backend.tile_columns(access, kMostTileRows + 1));
  plan.block_columns = kBlockColumns;
  plan.block_channels = round_up(even_block(channels, kMostBlockChannels), kVectorChannels);
  plan.band_tiles = kBandTiles;
  const i64 patch_bytes = kPoints * channels * 2;
  const i64 most_tiles =
      std::clamp(kMostPatchBytes / patch_bytes, kFewestBlockTiles, kMostBlockTiles);
  plan.keeps_filters = tiles > kTilesWithKeptFilters &&
                       patch_bytes * panels * kPanelColumns <=
                           i64{machine.caches.l2_bytes} * kL2PercentForFilters / 100;
  plan.block_tiles = even_block(tiles, plan.keeps_filters ? kTilesWithKeptFilters : most_tiles);

  const WinogradCosts& costs = backend.costs.winograd;
  const auto steps = static_cast<float>(ceil_div(channels, kStepDepth) * panels);
  const i64 filter_trips = plan.keeps_filters ? 1 : ceil_div(tiles, plan.block_tiles);
  const float tile_time =
      costs.patch_vector * static_cast<float>(ceil_div(channels, kVectorChannels)) +
      costs.output_panel * static_cast<float>(panels);
  plan.time = 2 * steps * static_cast<float>(across.points * down.points) +
              tile_time * static_cast<float>(tiles) +
              costs.filter_step * steps * static_cast<float>(filter_trips);
  plan.direct_steps = steps * static_cast<float>(lines.size() * width) * taps_in_image(shape, 1) *
                      taps_in_image(shape, 2);
  // So few columns run along the depth, where a vector serves one of them for 16 steps.
  if (const i64 outputs = shape.out_channels / shape.groups;
      outputs <= backend.costs.most_lone_columns_along_depth) {
    plan.direct_steps *= static_cast<float>(outputs + 1) / kPanelColumns;
  } else {
    // Most CPUs without VNNI have vectors of half a panel, and direct kernels skip an empty one.
    plan.direct_steps *= static_cast<float>(round_up(group_columns, kPanelColumns / 2)) /
                         static_cast<float>(panels * kPanelColumns);
  }
  return plan;
}

bool beats_direct(const WinogradPlan& plan, Dot direct_dot) {
  const WinogradCosts& costs = backend_of(plan.target).costs.winograd;
  return plan.time < plan.direct_steps * direct_step_time(costs, direct_dot);
}

}  // namespace briskgemm
