#include "engine/plan.h"

#include <algorithm>

#include "base/partition.h"
#include "pack/plain_weights.h"

namespace briskgemm {
namespace {

// The rows of a block, if each takes `row_bytes` of the `percent` of L2 that they may fill.
i64 rows_in_l2(i64 rows, i64 row_bytes, int percent, Range allowed, Machine machine) {
  if (rows <= allowed.begin) return even_block(rows, allowed.end);
  const i64 fitting = i64{machine.caches.l2_bytes} * percent / 100 / (row_bytes + 1);
  return even_block(rows, std::min(std::max(fitting, allowed.begin), allowed.end));
}

void plan_int8(const Product& product, i64 rows, Machine machine, ProductPlan& plan) {
  constexpr i64 kBurstDepth = 8 * kStepDepth;
  Plan& blocks = plan.blocks;
  const Costs& costs = blocks.backend->costs;
  const i64 depth = product.b.depth;
  const i64 columns = blocks.block_columns;

  const auto may_fold = [&](i64 block_rows) {
    return is_left_to_folding(product.b, machine.target, block_rows, columns) &&
           (product.gate == nullptr || product.gate->b.column_excess != nullptr);
  };
  // Folding takes the whole depth at once.
  const bool stays_whole = product.limits.depth == kNoLimits.depth && may_fold(rows);
  const bool is_cut = depth > product.limits.depth && !stays_whole;
  if (is_cut) {
    const i64 most_depth = round_up(product.limits.depth, kBurstDepth);
    blocks.block_depth = round_up(even_block(depth, most_depth), kBurstDepth);
  }
  // A stage should find its block still in cache.
  const bool waits = is_cut || product.to.stage != nullptr;
  if (waits) blocks.block_columns = std::min(blocks.block_columns, costs.held_columns);
  // The block of A, and any sums, share L2 with the panels of B that pass through.
  const i64 row_bytes = depth + (waits ? blocks.block_columns * 4 : 0);
  blocks.block_rows = rows_in_l2(rows, row_bytes, costs.l2_percent_for_bytes,
                                 {costs.fewest_block_rows, product.limits.rows}, machine);

  detail::SafeActivations safe = product.b.safe;
  if (product.gate != nullptr) {
    for (int i = 0; i < std::ssize(safe); ++i) safe[i] = std::min(safe[i], product.gate->b.safe[i]);
  }
  plan.dots = blocks.backend->choose_dots(machine.target, safe, blocks.block_depth / kStepDepth);
  if (!reads_in_place(product.a, depth)) plan.copy_pitch = scratch_pitch(depth);
  const bool folds = !is_cut && may_fold(blocks.block_rows);
  if (plan.dots.last() == Dot::kWiden && !folds &&
      repays_widening(costs, blocks.block_rows, columns)) {
    plan.widened_pitch = scratch_pitch(2 * depth);
  }
  lay_out_scratch(blocks, is_cut || product.to.c == nullptr,
                  blocks.block_rows * (plan.copy_pitch + plan.widened_pitch), 0);
}

// Unfinished float sums wait in C, unless they would overwrite a residual that lies there.
bool holds_float_sums(const Product& product, const Plan& blocks) {
  const bool reads_c = product.to.residual == product.to.c || product.gate != nullptr;
  return reads_c && blocks.block_depth < product.b.depth;
}

void plan_block_weights(const Product& product, i64 rows, Machine machine, ProductPlan& plan) {
  Plan& blocks = plan.blocks;
  const Costs& costs = blocks.backend->costs;
  const i64 depth = product.b.depth;
  // A single tile of rows streams each panel from end to end.
  if (rows > kMostTileRows && depth > costs.most_uncut_chunked_depth) {
    blocks.block_depth = round_up(even_block(depth, costs.most_uncut_chunked_depth / 2),
                                  product.b.block_chunks * kChunkDepth);
    blocks.block_depth = std::min(blocks.block_depth, depth);
  }
  const auto row_bytes = [](i64 elements) {
    return chunk_scales_offset(elements) +
           round_up(ceil_div(elements, kChunkDepth), 16) * i64{sizeof(ChunkScale)};
  };
  plan.copy_pitch = scratch_pitch(row_bytes(depth));
  // Rows are quantized whole, but only one block of their depth needs to be in L2.
  const i64 most_rows = std::clamp(costs.most_chunked_bytes / plan.copy_pitch, i64{kMostTileRows},
                                   product.limits.rows);
  blocks.block_rows = rows_in_l2(rows, row_bytes(blocks.block_depth), costs.l2_percent_for_bytes,
                                 {costs.fewest_block_rows, most_rows}, machine);
  const bool holds_sums = holds_float_sums(product, blocks);
  if (holds_sums) blocks.block_columns = std::min(blocks.block_columns, costs.held_columns);
  lay_out_scratch(blocks, holds_sums, blocks.block_rows * plan.copy_pitch, 0);
}

bool reads_where_it_lies(const Weights& b, i64 rows, const Costs& costs) {
  if (b.order == Weights::Order::kRows) return rows <= costs.most_rows_for_plain_b;
  return rows <= costs.most_rows_for_plain_columns && b.format.dot == Dot::kFloat32 &&
         b.depth % kColumnPieceSteps == 0 && !columns_clash(b.stride_bytes);
}

// Few rows use a piece of a plain B only briefly, so theirs are smaller, and don't leave L1.
Costs::Piece piece_limits(const Costs& costs, i64 rows) {
  return rows <= kMostTileRows ? costs.brief_piece : costs.lasting_piece;
}

// Returns the scratch that its copy needs.
i64 plan_plain_b(const Weights& b, Plan& blocks) {
  PlainPiece piece{};
  piece.element_bytes = weight_step_bytes(b.format.dot);
  piece.depth = blocks.block_depth;
  piece.columns = piece.panel_columns();
  if (!blocks.reads_plain_b) {
    // As many of the widest tiles as fit, or else as many panels.
    constexpr i64 kTileColumns = 64;
    const i64 bytes = piece_limits(blocks.backend->costs, blocks.block_rows).bytes;
    piece.columns *= std::max<i64>(bytes / piece.copy_bytes(), 1);
    if (piece.columns > kTileColumns) piece.columns -= piece.columns % kTileColumns;
    piece.columns = std::min(piece.columns, blocks.block_columns);
    // A column's depth lies together in a transposed B, so it is read from end to end.
    const bool is_cut = blocks.block_depth < b.depth;
    if (b.order == Weights::Order::kColumns && blocks.block_rows <= kMostTileRows && is_cut) {
      blocks.block_columns = piece.columns;
    }
  }
  blocks.copied_columns = piece.columns;
  return piece.copy_bytes();
}

// Each output is one chain of fused multiply-adds, which may pass through memory unchanged.
void plan_floats(const Product& product, i64 rows, Machine machine, ProductPlan& plan) {
  Plan& blocks = plan.blocks;
  const Costs& costs = blocks.backend->costs;
  const Weights& b = product.b;
  const bool is_plain = b.order != Weights::Order::kPanels;
  blocks.reads_plain_b = is_plain && reads_where_it_lies(b, rows, costs);
  const bool copies_b = is_plain && !blocks.reads_plain_b;
  const i64 most_depth = copies_b ? piece_limits(costs, rows).depth : costs.most_float_depth;
  blocks.block_depth = even_block(std::min(b.depth, b.slab_depth), most_depth);
  if (is_plain) blocks.block_depth = round_up(blocks.block_depth, kColumnPieceSteps);
  const Costs::Storing& storing = costs.storing;
  const bool mostly_stores = !is_plain && b.depth <= storing.most_depth &&
                             blocks.block_columns >= storing.least_columns &&
                             rows * blocks.block_columns * 4 > machine.caches.l2_bytes;
  const i64 most_rows = mostly_stores ? storing.rows : costs.most_float_rows;
  blocks.block_rows = rows_in_l2(rows, blocks.block_depth * 4, costs.l2_percent_for_floats,
                                 {kMostTileRows, most_rows}, machine);

  const bool holds_sums = holds_float_sums(product, blocks);
  if (holds_sums) blocks.block_columns = std::min(blocks.block_columns, costs.held_columns);
  if (product.a.transposed) plan.copy_pitch = scratch_pitch(blocks.block_depth * 4);
  const i64 b_bytes = is_plain ? plan_plain_b(b, blocks) : 0;
  lay_out_scratch(blocks, holds_sums, blocks.block_rows * plan.copy_pitch, b_bytes);
}

}  // namespace

ProductPlan plan_product(const Product& product, i64 rows, i64 columns, Machine machine) {
  const Dot format = product.b.format.dot;
  ProductPlan plan;
  plan.dots = DotLadder::only(format);
  plan.copy_pitch = plan.widened_pitch = 0;
  Plan& blocks = plan.blocks;
  blocks.backend = &backend_of(machine.target);
  blocks.access = AccessKey{.target = machine.target};
  blocks.tile = {product.limits.tile_rows, product.limits.tile_columns};
  blocks.block_depth = product.b.depth;
  blocks.block_columns = std::min(columns, product.limits.columns);
  blocks.reads_plain_b = false;
  blocks.copied_columns = 0;

  if (has_blocks(format)) {
    plan_block_weights(product, rows, machine, plan);
  } else if (traits(format).float_sums) {
    plan_floats(product, rows, machine, plan);
  } else {
    plan_int8(product, rows, machine, plan);
  }
  return plan;
}

}  // namespace briskgemm
