// Covers a block of the output with register tiles.
#pragma once

#include "base/timer.h"
#include "kernel/contract.h"

namespace briskgemm {

struct TileLimits {
  int rows = kMostTileRows;
  int columns = kMostTileVectors * 16;
};

// One call of a kernel: `blocks` blocks, each one tile wide.
struct Launch {
  Kernel kernel;
  KernelKey key;
  i64 rows;
  i64 tall_rows;
  i64 blocks;
  i64 block_columns;

  void run(KernelArgs& args) const {
    const Timer timer(&TimeBreakdown::kernel);
    args.rows = rows;
    args.tall_rows = tall_rows;
    args.blocks = blocks;
    args.block_columns = block_columns;
    kernel(&args, key);
  }
};

// `key` has no tile yet. Each block starts on a new panel, and KernelArgs::a_block_bytes further
// into A.
Launch plan_launch(KernelKey key, i64 rows, i64 blocks, int block_columns, TileLimits limits = {});

// The width, in columns, of the tiles for a block of `rows`. A whole number of 16-column panels.
int tile_columns(KernelKey key, i64 rows, TileLimits limits = {});

// Tiles of full width, then one that is narrower. A launch without blocks is not run.
struct Tiling {
  Launch wide;
  Launch rest;

  bool is_generated() const {
    return (wide.blocks == 0 || wide.kernel != nullptr) &&
           (rest.blocks == 0 || rest.kernel != nullptr);
  }

  void run(KernelArgs& args) const {
    args.a_block_bytes = wide.block_columns * a_column_bytes(wide.key.reading);
    if (wide.blocks > 0) wide.run(args);
    if (rest.blocks > 0) rest.run(args);
  }
};

Tiling plan_tiles(KernelKey key, i64 rows, i64 columns, TileLimits limits = {});

// Runs kernels over `rows` x `columns`, and decides how they go through B. Leaves `args` past them.
void run_tiles(KernelKey key, KernelArgs& args, i64 rows, i64 columns, TileLimits limits = {});

// rows[i] = i * pitch.
inline void fill_rows(i64* rows, i64 count, i64 pitch) {
  rows[0] = 0;
  for (i64 i = 1; i < count; ++i) rows[i] = i * pitch;
}

// Sets `args` to one run of `bytes` in each row. With `padded`, whole steps can be read.
inline void set_run(KernelArgs& args, i64 bytes, bool padded) {
  static constexpr Tap kOnlyTap{};
  args.taps = &kOnlyTap;
  args.taps_end = &kOnlyTap + (bytes > 0 ? 1 : 0);
  const i64 tail = padded ? 0 : bytes & (kStepDepth - 1);
  args.run_bytes = (bytes - tail + kStepDepth - 1) & -kStepDepth;
  args.tail_shift = tail != 0 ? 32 - 8 * tail : 0;
}

}  // namespace briskgemm
