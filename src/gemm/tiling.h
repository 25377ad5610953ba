// Covers a block of the output with register tiles.
#pragma once

#include "base/kernel.h"

namespace briskgemm {

struct TileLimits {
  int rows = kMostTileRows;
  int columns = kMostTileVectors * 16;
};

// The most rows that the registers allow a tile of `vectors`; 0 if they allow none.
int most_tile_rows(KernelKey key, int vectors);

// The width, in columns, of the tiles for a block of `rows`. A whole number of 16-column panels.
int tile_columns(KernelKey key, i64 rows, TileLimits limits = {});

// Runs kernels over `rows` x `columns`. Fills in the tile's fields of `key` and `args`.
void run_tiles(KernelKey key, KernelArgs& args, i64 rows, i64 columns, TileLimits limits = {});

// The same for `blocks` blocks of one tile's width or less, each of which starts on a new panel and
// KernelArgs::a_block_bytes further into A.
void run_blocks(KernelKey key, KernelArgs& args, i64 rows, i64 blocks, int block_columns,
                TileLimits limits = {});

// rows[i] = i * pitch.
inline void fill_rows(i64* rows, i64 count, i64 pitch) {
  for (i64 i = 0; i < count; ++i) rows[i] = i * pitch;
}

// Sets `args` to one run of `bytes` in each row. With `padded`, whole steps can be read.
inline void set_run(KernelArgs& args, i64 bytes, bool padded) {
  static constexpr Tap kOnlyTap{0, 0};
  args.taps = &kOnlyTap;
  args.taps_end = &kOnlyTap + (bytes > 0 ? 1 : 0);
  const i64 tail = padded ? 0 : bytes & (kStepDepth - 1);
  args.run_bytes = (bytes - tail + kStepDepth - 1) & -kStepDepth;
  args.tail_shift = tail != 0 ? 32 - 8 * tail : 0;
}

}  // namespace briskgemm
