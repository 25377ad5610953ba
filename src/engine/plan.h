// How one strip of a share is computed. A plan is a plain value that pure functions make, so a test
// can inspect it without running anything. It refers to no data.
#pragma once

#include "engine/product.h"
#include "engine/tiling.h"
#include "os/cache_sizes.h"
#include "pack/activations.h"

namespace briskgemm {

// Where the parts of a plan's scratch begin. The row tables come first.
struct ScratchLayout {
  i64 table_rows;  // The entries in each row table.
  i64 a;           // The source's own: its copy of a block of A.
  i64 sums;
  i64 b;  // The panels of a piece of a plain B.
  i64 bytes;
};

// The arrays with an entry for each row of a block.
struct RowTables {
  static constexpr i64 kRowBytes = 3 * sizeof(i64) + 3 * 4;

  RowTables(const ScratchLayout& layout, u8* scratch)
      : a(reinterpret_cast<i64*>(scratch)),
        c(a + layout.table_rows),
        sums(c + layout.table_rows),
        terms(reinterpret_cast<i32*>(sums + layout.table_rows)),
        scales(reinterpret_cast<float*>(terms + layout.table_rows)),
        boosts(scales + layout.table_rows) {}

  // Offsets in bytes.
  i64* a;
  i64* c;
  i64* sums;

  i32* terms;
  float* scales;
  float* boosts;
};

struct Plan {
  const Backend* backend;
  // The target and the reading. The weights add their format, and each block of A its dot.
  AccessKey access;
  TileLimits tile;

  i64 block_rows;
  i64 block_depth;    // For int8 weights a multiple of eight steps, unless it is the whole depth.
  i64 block_columns;  // Whole panels.

  // Between blocks of the depth, or until a stage takes them, sums wait in scratch at this pitch.
  // It is 0 if they never wait, or wait in C.
  i64 held_pitch;

  // For a plain B: whether kernels read its whole panels where they lie, and how many of the other
  // columns are copied into panels at once.
  bool reads_plain_b;
  i64 copied_columns;

  ScratchLayout scratch;
};

// Sets held_pitch and the scratch, once the blocks are chosen.
inline void lay_out_scratch(Plan& plan, bool holds_sums, i64 a_bytes, i64 b_bytes) {
  plan.held_pitch = holds_sums ? scratch_pitch(plan.block_columns * 4) : 0;
  ScratchLayout& scratch = plan.scratch;
  scratch.table_rows = round_up(plan.block_rows, 16);
  scratch.a = scratch.table_rows * RowTables::kRowBytes;
  scratch.sums = scratch.a + a_bytes;
  scratch.b = scratch.sums + plan.block_rows * plan.held_pitch;
  scratch.bytes = scratch.b + b_bytes;
}

// What a plan is made for.
struct Machine {
  Target target;
  CacheSizes caches;
};

// Whether enough tiles read each byte of A to repay widening it beforehand.
inline bool repays_widening(const Costs& costs, i64 rows, i64 columns_reading) {
  return rows >= costs.least_rows_to_widen && columns_reading >= costs.least_columns_to_widen;
}

// Whether a matrix that needs Dot::kWiden had better stay bytes, for tiles to fold. Only
// Dot::kCrossed can be faster than that.
inline bool is_left_to_folding(const Weights& b, Target target, i64 rows, i64 columns) {
  if (b.column_excess == nullptr || !repays_folding(target, rows, columns, b.depth)) return false;
  const Backend& backend = backend_of(target);
  return !repays_staging(backend.costs, rows, b.depth) ||
         columns < backend.costs.staging.crossed_columns || !backend.has_one_multiplier();
}

// The plan of a matrix product.
struct ProductPlan {
  Plan blocks;
  DotLadder dots;
  // The pitch of the copy of a block of A, or 0 if kernels read A where it lies.
  i64 copy_pitch;
  // That of a second copy, which a block gets if its dot turns out to be Dot::kWiden. Or 0.
  i64 widened_pitch;
};

// Whether kernels can read the rows of `a` where they lie.
inline bool reads_in_place(const Activations& a, i64 depth) {
  if (a.transposed) return false;
  return a.kind == Activations::Kind::kFloats ||
         (a.kind == Activations::Kind::kUint8 && depth >= kStepDepth);
}

// From a row of AFormat::kChunks to its scales.
inline i64 chunk_scales_offset(i64 depth) { return round_up(depth, 64); }

// For `rows` x `columns` of one group. It reads only sizes, and which pointers are null.
ProductPlan plan_product(const Product& product, i64 rows, i64 columns, Machine machine);

}  // namespace briskgemm
