// The tiles of some output lines, a block at a time.
#pragma once

#include <array>

#include "base/partition.h"
#include "engine/conv/winograd/transforms.h"

namespace briskgemm {

struct OutputTile {
  i64 line;  // Counted over all images.
  i64 x;
  int height;
  int width;
  i64 row;  // Its row in the products.
};

class TileBlock {
 public:
  // `height` and `width` are those of an output image. Tiles start at the first of `lines`, and
  // again at the top of each image.
  TileBlock(Range lines, i64 height, i64 width, OutputTile* storage, i64 capacity)
      : lines_(lines), height_(height), width_(width), tiles_(storage), capacity_(capacity) {}

  // Moves on to the next block, or the first. Returns whether there is one.
  bool next();

  // In the order of the output.
  const OutputTile* begin() const { return tiles_; }
  const OutputTile* end() const { return tiles_ + rows_.back(); }

  // The rows of the tiles that need the products of a point.
  Range rows_at(int point_y, int point_x) const;

 private:
  // The order of the rows, in which those that need a point are consecutive.
  enum Kind : u8 { kShortWidth, kWhole, kShortHeight, kBothShort, kKinds };
  static Kind kind_of(const OutputTile& tile);

  Range lines_;  // Those that are left.
  i64 x_ = 0;
  const i64 height_;
  const i64 width_;
  OutputTile* const tiles_;
  const i64 capacity_;
  std::array<i64, kKinds + 1> rows_{};  // Where each kind begins.
};

}  // namespace briskgemm
