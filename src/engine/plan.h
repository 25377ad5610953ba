// The cache blocks of an int8 GEMM.
#pragma once

#include <algorithm>

#include "base/partition.h"
#include "briskgemm/detail/int8_gemm.h"
#include "engine/tiling.h"
#include "os/cache_sizes.h"

namespace briskgemm {

// Fewer rows would not hide the time that B takes to come from L3.
inline constexpr i64 kFewestBlockRows = 48;

struct GemmPlan {
  i64 block_rows;
  i64 block_depth;    // A multiple of eight steps, unless it is the whole depth.
  i64 block_columns;  // Whole panels.
  TileLimits tile;
};

// `held` says that a block's int32 sums wait in memory for a stage that isn't fused.
inline GemmPlan plan_gemm(i64 rows, i64 depth, i64 most_rows, bool held,
                          const fbgemm::BlockingFactors* factors) {
  constexpr i64 kBurstDepth = 8 * kStepDepth;
  // A whole number of every tile's width.
  constexpr i64 kHeldColumns = 384;

  GemmPlan plan{std::min<i64>(most_rows, detail::kDefaultBlockRows),
                detail::kDefaultBlockDepth,
                detail::kDefaultBlockColumns,
                {}};
  if (factors != nullptr) {
    plan.block_rows = std::min<i64>(plan.block_rows, factors->MCB);
    plan.block_depth = std::min(plan.block_depth, round_up(factors->KCB, kBurstDepth));
    plan.block_columns = std::min(plan.block_columns, round_up(factors->NCB, kPanelColumns));
    plan.tile.rows = std::min(plan.tile.rows, factors->MR);
    plan.tile.columns =
        static_cast<int>(std::min<i64>(plan.tile.columns, round_up(factors->NR, kPanelColumns)));
  }
  if (depth > plan.block_depth) {
    plan.block_depth = round_up(even_block(depth, plan.block_depth), kBurstDepth);
    held = true;
  } else {
    plan.block_depth = depth;
  }
  if (held) plan.block_columns = std::min(plan.block_columns, kHeldColumns);
  if (rows > kFewestBlockRows) {
    // The block of A, and any sums, share L2 with the panels of B that pass through.
    const i64 row_bytes = depth + (held ? plan.block_columns * i64{sizeof(i32)} : 0);
    const i64 fitting = cache_sizes().l2_bytes * 2 / 5 / (row_bytes + 1);
    plan.block_rows = std::min(plan.block_rows, std::max(fitting, kFewestBlockRows));
  }
  plan.block_rows = even_block(rows, plan.block_rows);
  return plan;
}

}  // namespace briskgemm
