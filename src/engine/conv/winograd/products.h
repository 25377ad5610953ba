// The 36 products of a block of tiles, from their patches to their sums.
#pragma once

#include "engine/conv/conv.h"
#include "engine/conv/winograd/plan.h"
#include "engine/conv/winograd/tiles.h"
#include "os/scratch.h"

namespace briskgemm {

class PointProducts {
 public:
  // `columns` lie within one group.
  PointProducts(const Convolution& conv, const WinogradPlan& plan, Range columns);

  // Takes the patch of one of a block's tiles.
  void set_patch(const OutputTile& tile, const Patch& patch);

  // Once it has all patches, multiplies them by one block of columns. Each block of tiles must take
  // all blocks of columns, from left to right.
  void multiply(const TileBlock& tiles, Range columns);

  // The exact sums of a tile, for the columns that were multiplied last.
  void get_sums(const OutputTile& tile, Range columns, Outputs to) const;

 private:
  // Pitches, and where the parts of the scratch begin, in bytes. The patches come first.
  struct Layout {
    Layout(const WinogradPlan& plan, i64 channels, i64 columns);

    i64 input_point;
    i64 filter_row;  // Of points, for one launch and one block of channels.
    i64 tile_sums;
    i64 launch_sums;

    i64 filters;
    i64 sums;
    i64 row_tables;
    i64 bytes;
  };

  i64 stored_panel(i64 column) const;
  i64 launch_width(i64 column) const;
  void multiply_launch(const TileBlock& tiles, i64 column, u8* sums);
  const u8* filter_row(const Filters& filters, int row);

  const WinogradPlan& plan_;
  const PassWeights& weights_;
  const WinogradOps& ops_;
  const Range columns_;
  const i64 channels_;
  const i64 first_panel_;
  const Layout layout_;
  const Scratch scratch_;

  // Of a plan that keeps its filters: the rows that the current block of tiles has used, and those
  // that have been made.
  i64 used_rows_ = 0;
  i64 made_rows_ = 0;

  KernelArgs args_;
};

}  // namespace briskgemm
