// The vector loops of Winograd's F(4x4, 3x3). A tile of 4 x 4 outputs reads a patch of 6 x 6
// inputs. Patches and filters are both transformed to 6 x 6 points. At each point they are
// multiplied and summed over the channels, as a matrix product, and the 36 sums are transformed to
// the outputs.
#pragma once

#include "kernel/key.h"

namespace briskgemm {

inline constexpr int kFilterSide = 3;
inline constexpr int kTileSide = 4;
inline constexpr int kPatchSide = kTileSide + kFilterSide - 1;
inline constexpr int kPoints = kPatchSide * kPatchSide;

// A side of a tile is short if the image ends after one or two of its outputs. Its inputs are then
// read in this order, which puts those outputs first and last, and makes its last two points 0. So
// they need no products.
inline constexpr int kShortSide = 2;
inline constexpr int kShortPoints = 4;
inline constexpr int kShortInputs[kPatchSide] = {0, 1, 2, 1, 2, 3};

// The bits of a sum that the transforms keep.
inline constexpr int kKeptBits = 26;

// The channels in the widest vector of 16-bit numbers.
inline constexpr int kVectorChannels = 32;

// A pixel's channels are read in whole pieces of this many. Those past its own change no result.
inline constexpr int kReadChannels = 64;

struct Patch {
  const u8* pixels[kPatchSide][kPatchSide];
  i64 channels;
  u8 flip;  // 0x80 makes signed bytes unsigned.
};

// Where a transformed patch goes, as AFormat::kWords.
struct InputPoints {
  u8* data;
  i64 point_bytes;
  i64 block_channels;  // A multiple of kVectorChannels. Each block has all points.
};

// Some steps of some stored panels.
struct Filters {
  const u8* data;
  i64 panels;
  i64 panel_bytes;
  i64 tap_depth;  // From one column of the filter to the next. It need not be whole steps.
  i64 first_step;
  i64 steps;
};

// Of a transformed panel. One more cache line keeps the panels out of each other's cache sets.
[[gnu::always_inline]] constexpr i64 filter_panel_bytes(i64 stored_steps) {
  return (2 * stored_steps + 1) * kPanelStepBytes;
}

// The sums of one tile, point after point.
struct OutputPoints {
  const u8* data;
  i64 columns;            // Whole panels.
  const i32* least_sums;  // For each column.
};

// Where the int32 values of a tile's outputs go, as far as the image has them.
struct Outputs {
  u8* data;
  i64 height;
  i64 width;
  i64 line_bytes;
  i64 pixel_bytes;
};

struct WinogradOps {
  void (*transform_patch)(const Patch& patch, const InputPoints& to);

  // Writes one row of points: for each of its points, panels of Dot::kWords.
  void (*transform_filters)(const Filters& filters, int row, u8* to);

  void (*transform_sums)(const OutputPoints& sums, const Outputs& to);

  // Gives each output the sum of all the bytes that it reads.
  void (*sum_inputs)(const Patch& patch, const Outputs& to);

  // For each column of a panel, the sum of its negative weights and that of its positive ones.
  void (*sum_by_sign)(const u8* panel, i64 panel_bytes, i32* negative, i32* positive);

  static const WinogradOps kBaseline, kAvx2, kAvx512;
};

}  // namespace briskgemm
