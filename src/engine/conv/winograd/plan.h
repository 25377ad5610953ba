// When a convolution runs by Winograd's algorithm, and in which blocks.
#pragma once

#include <optional>

#include "base/partition.h"
#include "engine/conv/weights.h"
#include "engine/plan.h"

namespace briskgemm {

// A thread id's output lines, counted over all images, and its panels. There is none if the
// algorithm is not exact or pays on no target, and then there is none for any id on any target.
std::optional<Share> winograd_share(const ConvShape& shape, const detail::ConvWeights& weights,
                                    int thread_id, int num_threads);

// A block of tiles has its patches transformed at once. It then meets one block of columns after
// another, whose filters are transformed just before, a row of points and some channels at a time.
struct WinogradPlan {
  Target target;
  i64 block_tiles;
  i64 block_channels;  // A multiple of kVectorChannels.
  i64 block_columns;   // Whole launches.
  i64 launch_columns;  // Whole panels, which fit one tile of a kernel.
  // All transformed filters stay in scratch, so only the first block of tiles has to make them.
  bool keeps_filters;
  i64 band_tiles;  // So many tiles of a line go through the epilogue together.

  // In the units of WinogradCosts.
  float time;
  // What the direct kernels would multiply, in steps of one row and one panel.
  float direct_steps;
};

// For `columns` of some output lines. It reads only sizes.
WinogradPlan plan_winograd(const ConvShape& shape, Range lines, i64 columns, Machine machine);

bool beats_direct(const WinogradPlan& plan, Dot direct_dot);

}  // namespace briskgemm
