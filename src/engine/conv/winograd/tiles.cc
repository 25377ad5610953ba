#include "engine/conv/winograd/tiles.h"

#include <algorithm>
#include <numeric>

namespace briskgemm {

TileBlock::Kind TileBlock::kind_of(const OutputTile& tile) {
  if (tile.height <= kShortSide) return tile.width <= kShortSide ? kBothShort : kShortHeight;
  return tile.width <= kShortSide ? kShortWidth : kWhole;
}

bool TileBlock::next() {
  std::array<i64, kKinds> counts{};
  i64 count = 0;
  while (count < capacity_ && lines_.size() > 0) {
    const i64 height = std::min({i64{kTileSide}, height_ - lines_.begin % height_, lines_.size()});
    for (; count < capacity_ && x_ < width_; ++count, x_ += kTileSide) {
      OutputTile& tile = tiles_[count];
      tile = {.line = lines_.begin,
              .x = x_,
              .height = static_cast<int>(height),
              .width = static_cast<int>(std::min<i64>(kTileSide, width_ - x_)),
              .row = 0};
      tile.row = counts[kind_of(tile)]++;
    }
    if (x_ < width_) break;
    x_ = 0;
    lines_.begin += height;
  }
  std::partial_sum(counts.begin(), counts.end(), rows_.begin() + 1);
  for (i64 i = 0; i < count; ++i) tiles_[i].row += rows_[kind_of(tiles_[i])];
  return count > 0;
}

Range TileBlock::rows_at(int point_y, int point_x) const {
  const bool low = point_y >= kShortPoints;
  const bool right = point_x >= kShortPoints;
  if (low) return {rows_[right ? kWhole : kShortWidth], rows_[kShortHeight]};
  if (right) return {rows_[kWhole], rows_[kBothShort]};
  return {0, rows_.back()};
}

}  // namespace briskgemm
