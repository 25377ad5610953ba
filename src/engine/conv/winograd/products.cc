#include "engine/conv/winograd/products.h"

#include <algorithm>

#include "kernel/target.h"

namespace briskgemm {
namespace {

i64 panel_of(const Int8Shape& matrix, i64 column) {
  return column / matrix.columns * group_panels(matrix) + column % matrix.columns / kPanelColumns;
}

// The launches for a row of points, whose products are the groups of a grouped one.
class RowLaunches {
 public:
  struct Part {
    Launch launch;
    int first_point;
    i64 first_row;
  };

  RowLaunches(Target target, const TileBlock& tiles, int point_y, i64 columns, i64 point_bytes) {
    const auto add = [&](int first_point, int points) {
      const Range rows = tiles.rows_at(point_y, first_point);
      if (rows.size() == 0) return;
      KernelKey key{};
      key.access = AccessKey{.target = target, .dot = Dot::kWords};
      const BlockShape block{.key = key, .rows = rows.size(), .columns = columns};
      const Tiling tiling = plan_groups(backend_of(target), block, points, point_bytes);
      parts_[count_++] = {tiling.launches[0], first_point, rows.begin};
    };
    if (tiles.rows_at(point_y, 0).size() == tiles.rows_at(point_y, kShortPoints).size()) {
      add(0, kPatchSide);
    } else {
      add(0, kShortPoints);
      add(kShortPoints, kPatchSide - kShortPoints);
    }
  }

  Part* begin() { return parts_; }
  Part* end() { return parts_ + count_; }

 private:
  Part parts_[2];
  int count_ = 0;
};

}  // namespace

// Pitches of an odd number of cache lines spread the points, and the tiles, over all cache sets.
PointProducts::Layout::Layout(const WinogradPlan& plan, i64 channels, i64 columns)
    : input_point(plan.block_tiles * plan.block_channels * 2 | 64),
      filter_row(kPatchSide * plan.launch_columns / kPanelColumns *
                 filter_panel_bytes(plan.block_channels / kStepDepth)),
      tile_sums(kPoints * plan.launch_columns * 4 | 64),
      launch_sums(plan.block_tiles * tile_sums) {
  const i64 channel_blocks = ceil_div(channels, plan.block_channels);
  const i64 all_rows = ceil_div(columns, plan.launch_columns) * kPatchSide * channel_blocks;
  filters = channel_blocks * kPoints * input_point;
  sums = filters + (plan.keeps_filters ? all_rows : 1) * filter_row;
  row_tables = sums + plan.block_columns / plan.launch_columns * launch_sums;
  bytes = row_tables + 2 * plan.block_tiles * i64{sizeof(i64)};
}

PointProducts::PointProducts(const Convolution& conv, const WinogradPlan& plan, Range columns)
    : plan_(plan),
      weights_(conv.weights.passes.front()),
      ops_(simd_ops<WinogradOps>(plan.target)),
      columns_(columns),
      channels_(weights_.layout.channels),
      first_panel_(panel_of(weights_.matrix.shape, columns.begin)),
      layout_(plan, channels_, columns.size()),
      scratch_(layout_.bytes) {
  auto* const a_rows = reinterpret_cast<i64*>(scratch_.get() + layout_.row_tables);
  i64* const c_rows = a_rows + plan.block_tiles;
  fill_rows(a_rows, plan.block_tiles, plan.block_channels * 2);
  fill_rows(c_rows, plan.block_tiles, layout_.tile_sums);
  args_.a_rows = a_rows;
  args_.c_rows = c_rows;
  args_.taps = &kOnlyTap;
  args_.taps_end = &kOnlyTap + 1;
  args_.partial_row_bytes = layout_.tile_sums;
  args_.epilogue = nullptr;
  args_.epilogue_column = 0;
}

i64 PointProducts::stored_panel(i64 column) const {
  return first_panel_ + (column - columns_.begin) / kPanelColumns;
}

i64 PointProducts::launch_width(i64 column) const {
  return std::min(plan_.launch_columns, round_up(columns_.end - column, kPanelColumns));
}

void PointProducts::set_patch(const OutputTile& tile, const Patch& patch) {
  ops_.transform_patch(patch, {.data = scratch_.get() + args_.a_rows[tile.row],
                               .point_bytes = layout_.input_point,
                               .block_channels = plan_.block_channels});
}

void PointProducts::multiply(const TileBlock& tiles, Range columns) {
  if (columns.begin == columns_.begin) used_rows_ = 0;
  u8* sums = scratch_.get() + layout_.sums;
  for (i64 column = columns.begin; column < columns.end; column += plan_.launch_columns) {
    multiply_launch(tiles, column, sums);
    sums += layout_.launch_sums;
  }
}

const u8* PointProducts::filter_row(const Filters& filters, int row) {
  u8* points = scratch_.get() + layout_.filters;
  if (plan_.keeps_filters) {
    points += used_rows_ * layout_.filter_row;
    ++used_rows_;
    if (used_rows_ <= made_rows_) return points;
    made_rows_ = used_rows_;
  }
  const Timer timer(&TimeBreakdown::packing);
  ops_.transform_filters(filters, row, points);
  return points;
}

void PointProducts::multiply_launch(const TileBlock& tiles, i64 column, u8* sums) {
  const i64 width = launch_width(column);
  const bool taps_adjoin = weights_.layout.run_taps > 1;
  Filters filters{.data = panel_at(weights_.matrix, stored_panel(column)),
                  .panels = width / kPanelColumns,
                  .panel_bytes = panel_bytes(weights_.matrix.shape),
                  .tap_depth = taps_adjoin ? channels_ : round_up(channels_, kStepDepth),
                  .first_step = 0,
                  .steps = 0};
  RowLaunches upper(plan_.target, tiles, 0, width, layout_.input_point);
  RowLaunches lower(plan_.target, tiles, kShortPoints, width, layout_.input_point);
  for (int row = 0; row < kPatchSide; ++row) {
    const u8* patches = scratch_.get();
    for (i64 channel = 0; channel < channels_; channel += plan_.block_channels) {
      filters.first_step = channel / kStepDepth;
      filters.steps = ceil_div(std::min(plan_.block_channels, channels_ - channel), kStepDepth);
      const u8* const b = filter_row(filters, row);
      args_.panel_bytes = filter_panel_bytes(filters.steps);
      args_.run_bytes = filters.steps * kStepDepth * 2;
      for (auto& [launch, first_point, first_row] : row < kShortPoints ? upper : lower) {
        const i64 point = row * kPatchSide + first_point;
        args_.a = patches + point * layout_.input_point + args_.a_rows[first_row];
        args_.b = b + first_point * filters.panels * args_.panel_bytes;
        args_.partial = args_.c = sums + point * width * 4 + args_.c_rows[first_row];
        launch.key.tile.partial = channel > 0;
        run_kernel(launch, args_);
      }
      patches += kPoints * layout_.input_point;
    }
  }
}

void PointProducts::get_sums(const OutputTile& tile, Range columns, Outputs to) const {
  const u8* sums = scratch_.get() + layout_.sums + args_.c_rows[tile.row];
  for (i64 column = columns.begin; column < columns.end; column += plan_.launch_columns) {
    ops_.transform_sums({.data = sums,
                         .columns = launch_width(column),
                         .least_sums = &weights_.least_sums[stored_panel(column) * kPanelColumns]},
                        to);
    sums += layout_.launch_sums;
    to.data += plan_.launch_columns * 4;
  }
}

}  // namespace briskgemm
