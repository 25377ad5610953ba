// Covers a block of the output with launches of kernels.
#pragma once

#include <array>

#include "kernel/backend.h"
#include "kernel/cache.h"
#include "os/per_thread.h"
#include "os/timer.h"

namespace briskgemm {

struct TileLimits {
  int rows = kMostTileRows;
  int columns = kMostTileColumns;  // A multiple of 16.

  bool operator==(const TileLimits&) const = default;
};

// What one set of KernelArgs is to compute.
struct BlockShape {
  KernelKey key;  // Without the tile's shape, and without a Fetch.
  i64 rows = 0;
  i64 columns = 0;
  // The depth of each run, or 0 unless the reading is Reading::kShared.
  i64 run_depth = 0;
  int runs = 1;
  bool has_margin = false;  // The kMarginBytes before each run may be read.
  // A row is one run at offset 0, of the whole depth, and KernelArgs::column_excess is set.
  bool has_column_excess = false;
  i64 panel_bytes = 0;
  TileLimits limits = {};

  bool operator==(const BlockShape&) const = default;
};

// In this order, and each only if it is needed: streams or staged panels, whole tiles, a narrower
// tile, and the last few columns along the depth.
struct Tiling {
  static constexpr int kMostLaunches = 4;

  int count = 0;
  Launch launches[kMostLaunches];
  // If set, it runs the first launches and returns how many: see folded_rows.h, staged_panels.h and
  // swapped_operands.h.
  int (*run_first)(const Tiling& tiling, KernelArgs& args) = nullptr;
  Dot stored_dot = Dot::kBytes;  // That of the panels which it stages.

  const Launch* begin() const { return launches; }
  const Launch* end() const { return launches + count; }
};

// Whether runs that are shorter than a vector together save the steps that adding across lanes
// takes. On Zen 5, a 3x3 convolution from 16 channels to 3 saves 18, and runs 1.6x as fast.
inline bool short_runs_go_along_depth(const Costs& costs, i64 runs, i64 run_depth, i64 columns) {
  const i64 saved_steps = runs * (ceil_div(run_depth, kStepDepth) - 2 * columns);
  return columns <= costs.most_columns_along_depth &&
         saved_steps * kStepDepth >= costs.along_depth_alone.least_depth;
}

inline bool repays_staging(const Costs& costs, i64 rows, i64 depth) {
  const Costs::Staging& least = costs.staging;
  return least.rows != 0 && rows >= least.rows && rows * depth >= least.rows_times_depth;
}

// For weights that have their KernelArgs::column_excess, in place of Dot::kWiden.
inline bool repays_folding(Target target, i64 rows, i64 columns, i64 depth) {
  const Backend& backend = backend_of(target);
  const Costs::Folding& least = backend.costs.folding;
  return columns >= least.least_columns && depth >= least.least_depth &&
         rows * columns * depth >= least.least_products &&
         backend.offers(AccessKey{.target = target, .dot = Dot::kFolded});
}

// Whether the columns of Panels::kPlainColumns would push each other out of L1.
inline bool columns_clash(i64 stride_bytes) { return stride_bytes % 2048 == 0; }

Tiling plan_tiles(const Backend& backend, const BlockShape& block);

// The same for the key's back end, from a few that the thread remembers: a small block takes less
// time to compute than to tile. The result is good until the thread's next call.
inline const Tiling& remembered_tiles(const BlockShape& block) {
  struct Entry {
    BlockShape block;
    Tiling tiling = {.count = 0, .launches = {}};
  };
  static constexpr int kEntryBits = 3;
  auto& entries = per_thread<std::array<Entry, 1 << kEntryBits>>();
  const u64 sizes = block.rows + 64 * (block.columns + 64 * block.run_depth);
  Entry& entry = entries[hash_bits(sizes, kEntryBits)];
  if (entry.block != block) [[unlikely]] {
    entry = {block, plan_tiles(backend_of(block.key.access.target), block)};
  }
  return entry.tiling;
}

// One launch for `groups` groups of `block.columns` each, if those fit one tile and don't run
// along the depth. Else no launches.
Tiling plan_groups(const Backend& backend, const BlockShape& block, i64 groups, i64 a_group_bytes);

inline void run_kernel(const Launch& launch, KernelArgs& args) {
  const Kernel kernel = find_kernel(launch.key);
  const Timer timer(&TimeBreakdown::kernel);
  kernel(args, launch);
}

// Arranges the launch's columns of B first.
void run_along_depth(const Launch& launch, KernelArgs& args);

inline void run_launches(const Tiling& tiling, KernelArgs& args) {
  const int done = tiling.run_first != nullptr ? tiling.run_first(tiling, args) : 0;
  for (const Launch& launch : std::span(tiling.begin() + done, tiling.end())) {
    if (launch.key.access.reading == Reading::kAlongDepth) {
      run_along_depth(launch, args);
    } else {
      run_kernel(launch, args);
    }
  }
}

// rows[i] = i * pitch.
inline void fill_rows(i64* rows, i64 count, i64 pitch) {
  for (i64 i = 0; i < count; ++i) rows[i] = i * pitch;
}

}  // namespace briskgemm
