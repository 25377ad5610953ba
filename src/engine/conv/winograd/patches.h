// Finds the pixels that the tiles of one group read.
#pragma once

#include "engine/conv/conv.h"
#include "engine/conv/winograd/tiles.h"
#include "os/scratch.h"

namespace briskgemm {

class PatchFinder {
 public:
  PatchFinder(const Convolution& conv, i64 group);

  // The patch holds until the next call.
  const Patch& find(const OutputTile& tile);

 private:
  static constexpr i64 kNoLine = -1;

  void find_lines(const OutputTile& tile);

  const detail::ConvShape& shape_;
  const u8* const input_;
  const i64 output_height_;
  const i64 group_offset_;
  const i64 read_bytes_;  // Of each pixel.
  // A pixel of padding, and then a copy of the input from `copied_offset_` on. Reading whole pieces
  // of a pixel there would go past the input's end.
  const Scratch spare_;
  i64 copied_offset_;

  i64 output_line_ = kNoLine;
  i64 line_offsets_[kPatchSide] = {};  // In the input, or kNoLine.
  Patch patch_{};
};

}  // namespace briskgemm
