#include "engine/conv/winograd/run.h"

#include <algorithm>
#include <span>

#include "engine/conv/winograd/patches.h"
#include "engine/conv/winograd/products.h"
#include "engine/execute_kernel.h"
#include "engine/strip.h"
#include "kernel/target.h"

namespace briskgemm {
namespace {

constexpr i64 kTileOutputs = i64{kTileSide} * kTileSide;

// Takes tiles through the epilogue and the stage. Their sums wait in scratch as partial sums do,
// and kernels without taps finish them.
class Finisher {
 public:
  Finisher(const Convolution& conv, const WinogradPlan& plan, const StripEpilogue& epilogue)
      : width_(conv.shape.output_size(2)),
        plan_(plan_for(plan)),
        dot_(plan_.backend->choose_dots(plan.target, {255, 255, 255, 255}, 0).last()),
        scratch_(plan_.scratch.bytes),
        tables_(plan_.scratch, scratch_.get()),
        no_weights_(without_panels(view_weights(conv.weights.passes.front().matrix))),
        job_{.b = no_weights_,
             .to = epilogue.to(),
             .epilogue = epilogue.lowered(),
             .group_columns = no_weights_.columns,
             .beta = 1},
        kernel_(plan_, job_, scratch_.get()) {}

  bool needs_input_sums() const {
    return job_.epilogue.key.row_terms ||
           (job_.to.stage != nullptr && job_.to.stage->wants_row_sums);
  }

  // `band` is some tiles side by side. `input_sums` has kTileOutputs for each row of the products.
  void finish(std::span<const OutputTile> band, Range columns, const PointProducts& products,
              const i32* input_sums) {
    const OutputTile& first = band.front();
    const i64 band_width = band.back().x + band.back().width - first.x;
    u8* const held = scratch_.get() + plan_.scratch.sums;
    for (const OutputTile& tile : band) {
      const Timer timer(&TimeBreakdown::output);
      const i64 x = tile.x - first.x;
      products.get_sums(tile, columns,
                        {.data = held + x * plan_.held_pitch,
                         .height = tile.height,
                         .width = tile.width,
                         .line_bytes = band_width * plan_.held_pitch,
                         .pixel_bytes = plan_.held_pitch});
      if (!needs_input_sums()) continue;
      for (i64 y = 0; y < tile.height; ++y) {
        const i32* const line = input_sums + tile.row * kTileOutputs + y * kTileSide;
        for (int i = 0; i < tile.width; ++i) tables_.terms[y * band_width + x + i] = line[i];
      }
    }
    kernel_.run({.rows = first.height * band_width,
                 .dot = dot_,
                 .a = held,
                 .a_rows = tables_.sums,
                 .taps = nullptr,
                 .taps_end = nullptr,
                 .run_depth = 0,
                 .padded = false,
                 .summed = true,
                 .first_row = first.line * width_ + first.x,
                 .c_rows = rows_in_c(band_width)},
                columns);
  }

 private:
  static Plan plan_for(const WinogradPlan& winograd) {
    Plan plan{};
    plan.backend = &backend_of(winograd.target);
    plan.access.target = winograd.target;
    plan.block_rows = winograd.band_tiles * kTileOutputs;
    plan.block_columns = winograd.block_columns;
    lay_out_scratch(plan, true, 0, 0);
    return plan;
  }

  // So that no kernel prefetches them.
  static Weights without_panels(Weights b) {
    b.panel_bytes = b.last_panel_bytes = 0;
    return b;
  }

  // Most bands have the full width, so their table stays. The others take that of A, which is free.
  const i64* rows_in_c(i64 band_width) {
    const bool full = band_width * kTileSide == plan_.block_rows;
    i64* const table = full ? tables_.c : tables_.a;
    i64& filled_width = filled_widths_[full];
    if (filled_width == band_width) return table;
    filled_width = band_width;
    const i64 pixel_bytes = job_.to.ldc * output_bytes(job_.to.epilogue->output);
    for (i64 y = 0; y < kTileSide; ++y) {
      for (i64 x = 0; x < band_width; ++x)
        table[y * band_width + x] = (y * width_ + x) * pixel_bytes;
    }
    return table;
  }

  const i64 width_;  // Of the output.
  const Plan plan_;
  const Dot dot_;
  const Scratch scratch_;
  const RowTables tables_;
  const Weights no_weights_;
  const Job job_;
  ExecuteKernel kernel_;
  i64 filled_widths_[2] = {};
};

// `columns` lie within one group.
void run_group(const Convolution& conv, const WinogradPlan& plan, Range lines, Range columns,
               Finisher& finisher) {
  const ConvShape& shape = conv.shape;
  const Scratch tile_storage(plan.block_tiles * i64{sizeof(OutputTile)});
  const Scratch input_sums(plan.block_tiles * kTileOutputs * 4);
  TileBlock tiles(lines, shape.output_size(1), shape.output_size(2), tile_storage.get<OutputTile>(),
                  plan.block_tiles);
  PatchFinder patches(conv, columns.begin / (shape.out_channels / shape.groups));
  PointProducts products(conv, plan, columns);

  while (tiles.next()) {
    for (const OutputTile& tile : tiles) {
      const Timer timer(&TimeBreakdown::packing);
      const Patch& patch = patches.find(tile);
      products.set_patch(tile, patch);
      if (!finisher.needs_input_sums()) continue;
      simd_ops<WinogradOps>(plan.target)
          .sum_inputs(patch, {.data = input_sums.get() + tile.row * kTileOutputs * 4,
                              .height = tile.height,
                              .width = tile.width,
                              .line_bytes = i64{kTileSide} * 4,
                              .pixel_bytes = 4});
    }
    for (i64 column = columns.begin; column < columns.end; column += plan.block_columns) {
      const Range block{column, std::min(column + plan.block_columns, columns.end)};
      products.multiply(tiles, block);
      for (const OutputTile* first = tiles.begin(); first != tiles.end();) {
        const OutputTile* const limit = first + std::min(plan.band_tiles, tiles.end() - first);
        const OutputTile* const end = std::find_if(
            first, limit, [&](const OutputTile& tile) { return tile.line != first->line; });
        finisher.finish({first, end}, block, products, input_sums.get<i32>());
        first = end;
      }
    }
  }
}

}  // namespace

void run_winograd(const Convolution& conv, const WinogradPlan& plan, Range lines, Range columns) {
  const ConvShape& shape = conv.shape;
  const StripEpilogue epilogue(conv.to, {Dot::kBytes, shape.depth()}, columns, shape.out_channels,
                               plan.target);
  Finisher finisher(conv, plan, epilogue);
  for (i64 column = columns.begin; column < columns.end;) {
    const i64 end = std::min(columns.end, round_up(column + 1, shape.out_channels / shape.groups));
    run_group(conv, plan, lines, {column, end}, finisher);
    column = end;
  }
}

}  // namespace briskgemm
