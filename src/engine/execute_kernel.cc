#include "engine/execute_kernel.h"

#include <algorithm>

#include "kernel/target.h"
#include "pack/plain_weights.h"
#include "simd/transpose.h"

namespace briskgemm {
namespace {

int count_runs(const RowBlock& a) { return static_cast<int>(a.taps_end - a.taps); }

}  // namespace

ExecuteKernel::ExecuteKernel(const Plan& plan, const Job& job, u8* scratch)
    : plan_(plan), job_(job), scratch_(scratch), tables_(plan.scratch, scratch) {
  if (plan.held_pitch != 0) fill_rows(tables_.sums, plan.block_rows, plan.held_pitch);
  args_.epilogue = &job.epilogue.args;
  args_.residual_offset = address_difference(job.to.residual, job.to.c);
  args_.b_end = job.b.end();
  args_.block_chunks = job.b.block_chunks;
  args_.arranged_b = job.arranged_b;
}

[[gnu::flatten]] void ExecuteKernel::run(const RowBlock& a, Range columns) {
  args_.a_rows = a.a_rows;
  args_.taps = a.taps;
  args_.taps_end = a.taps_end;
  args_.sliding = a.sliding;
  args_.row_terms = a.zero_points != nullptr ? a.zero_points : tables_.terms;

  if (job_.b.groups == 1) return run_group(a, a.a, 0, columns);
  if (!run_groups_at_once(a, columns)) run_groups_in_turn(a, columns);
}

[[gnu::noinline]] void ExecuteKernel::run_groups_in_turn(const RowBlock& a, Range columns) {
  const i64 group_columns = job_.b.columns;
  const i64 first_group = columns.begin / group_columns;
  for (i64 group = first_group; group * group_columns < columns.end; ++group) {
    const Range own{std::max(columns.begin, group * group_columns),
                    std::min(columns.end, (group + 1) * group_columns)};
    run_group(a, a.a + (group - first_group) * a.group_bytes, group, own);
  }
}

// Narrow groups are the blocks of one launch, unless something must happen between them.
[[gnu::noinline]] bool ExecuteKernel::run_groups_at_once(const RowBlock& a, Range columns) {
  const Weights& b = job_.b;
  const bool whole_groups =
      columns.size() > b.columns && columns.begin % b.columns == 0 && columns.end % b.columns == 0;
  if (!whole_groups || job_.epilogue.key.row_terms || job_.to.stage != nullptr) return false;

  select_depth(a, a.a, {0, a.run_depth});
  const Tiling tiling = plan_groups(*plan_.backend,
                                    {.key = key_,
                                     .rows = a.rows,
                                     .columns = b.columns,
                                     .run_depth = run_depth_,
                                     .runs = count_runs(a),
                                     .has_margin = a.has_margin},
                                    columns.size() / b.columns, a.group_bytes);
  point_to_columns(a, columns.begin, columns.begin);
  args_.b = b.data + columns.begin / b.columns * b.group_panels() * b.panel_bytes;
  args_.panel_bytes = b.panel_bytes;
  run_launches(tiling, args_);
  return tiling.count > 0;
}

void ExecuteKernel::run_group(const RowBlock& a, const u8* group_a, i64 group, Range columns) {
  const Weights& b = job_.b;
  const detail::Stage* const stage = job_.to.stage;
  const bool kernels_want_sums = job_.epilogue.key.row_terms && a.zero_points == nullptr &&
                                 plan_.access.reading == Reading::kShared;
  if (kernels_want_sums || (stage != nullptr && stage->wants_row_sums)) sum_rows(a, group_a);

  const int panel_shift = std::countr_zero<u32>(panel_columns(b.format));
  for (i64 column = columns.begin; column < columns.end; column += plan_.block_columns) {
    const Range block{column, std::min(column + plan_.block_columns, columns.end)};
    const i64 panel = group * b.group_panels() + ((column - group * b.columns) >> panel_shift);
    const i64 a_offset = (column - columns.begin) * a_column_bytes(plan_.access.reading);
    run_block(a, group_a + a_offset, panel, block);
    if (stage != nullptr) hand_over(a, block);
  }
}

void ExecuteKernel::sum_rows(const RowBlock& a, const u8* group_a) {
  if (a.summed) return;
  const Timer timer(&TimeBreakdown::packing);
  // The upper byte of each widened value is 0, and so is the padding of a widened step.
  const bool widened = traits(a.dot).a_format == AFormat::kWords;
  const i64 bytes = widened ? 2 * round_up(a.run_depth, kStepDepth) : a.run_depth;
  simd_ops<ByteOps>(plan_.access.target)
      .sum_rows(group_a, a.a_rows, a.rows, a.taps, a.taps_end, bytes, tables_.terms);
}

// Goes through the depth. No block of it crosses from one slab of B into the next.
void ExecuteKernel::run_block(const RowBlock& a, const u8* block_a, i64 first_panel,
                              Range columns) {
  const Weights& b = job_.b;
  const u8* slab = b.data;
  i64 slab_begin = 0;
  i64 k = 0;
  do {
    if (k == slab_begin + b.slab_depth && k > 0) {
      slab += b.group_panels() * b.panel_bytes;
      slab_begin = k;
    }
    const i64 slab_end = slab_begin + b.slab_depth;
    const Range depth{k, std::min({k + plan_.block_depth, slab_end, a.run_depth})};
    select_depth(a, block_a, depth);
    if (b.order == Weights::Order::kPanels) {
      const i64 panel_bytes = slab_end >= b.depth ? b.last_panel_bytes : b.panel_bytes;
      const i64 skipped_bytes = k == slab_begin ? 0 : b.panel_bytes_before(k - slab_begin);
      // A column's excess is that of the whole depth.
      const i32* const excess = depth.size() == a.run_depth ? b.excess_from(first_panel) : nullptr;
      point_to_columns(a, columns.begin, columns.begin);
      run_tiles(
          a,
          {slab + first_panel * panel_bytes + skipped_bytes, panel_bytes, b.format.panels, excess},
          columns.size());
    } else {
      run_plain_b(a, depth, columns);
    }
    k = depth.end;
  } while (k < a.run_depth);
}

// Sets the key, and the arguments that are the same for all columns. Only the first block of the
// depth takes the sums' first values, and only the last applies the epilogue.
void ExecuteKernel::select_depth(const RowBlock& a, const u8* block_a, Range depth) {
  const DotTraits& dot = traits(a.dot);
  const bool first = depth.begin == 0;
  const bool last = depth.end == a.run_depth;

  AccessKey access = plan_.access;
  access.dot = a.dot;
  access.float_scales = job_.b.format.float_scales;
  access.zero_points = job_.b.format.zero_points;
  EpilogueKey epilogue{.output = dot.float_sums ? Output::kFloat : Output::kInt32};
  if (last) {
    epilogue = job_.epilogue.key;
    if (job_.to.residual != nullptr) epilogue.residual = job_.residual;
    if (a.scales != nullptr) epilogue.row_scales = true;
    if (a.boosts != nullptr) epilogue.row_boosts = true;
  }
  key_ = {.access = access,
          .tile = {.starts = first && job_.epilogue.args.starts != nullptr,
                   .partial = !first || job_.beta != 0},
          .epilogue = epilogue};
  writes_c_ = plan_.held_pitch == 0 || (last && job_.to.c != nullptr);

  const i64 elements = a.padded ? round_up(depth.size(), kStepDepth) : depth.size();
  run_depth_ = access.reading == Reading::kShared ? elements : 0;
  args_.run_bytes = elements * dot.a_element_bytes;
  args_.chunk_scales_offset = chunk_scales_offset(job_.b.depth) - depth.begin +
                              depth.begin / kChunkDepth * i64{sizeof(ChunkScale)};
  args_.partial_scale = first ? job_.beta : 1;
  args_.row_scales = a.scales;
  args_.row_boosts = a.boosts;
  args_.c_rows = writes_c_ ? a.c_rows : tables_.sums;
  if (a.transposed_stride == 0) {
    args_.a = block_a + depth.begin * dot.a_element_bytes;
    return;
  }
  const Timer timer(&TimeBreakdown::packing);
  u8* const copy = scratch_ + plan_.scratch.a;
  simd_ops<TransposeOps>(access.target)
      .dwords(depth.size(), a.rows, block_a + depth.begin * a.transposed_stride,
              a.transposed_stride, copy, scratch_pitch(plan_.block_depth * 4));
  args_.a = copy;
}

// Makes `column`, in the block that starts at `block_column`, the kernels' column 0.
void ExecuteKernel::point_to_columns(const RowBlock& a, i64 block_column, i64 column) {
  const Destination& to = job_.to;
  const i64 element_bytes = output_bytes(job_.epilogue.key.output);
  args_.epilogue_column = column - job_.epilogue.first_column;
  u8* in_c = nullptr;
  if (to.c != nullptr)
    in_c = static_cast<u8*>(to.c) + (a.first_row * to.ldc + column) * element_bytes;
  if (plan_.held_pitch == 0) {
    args_.partial = args_.c = in_c;
    args_.partial_row_bytes = to.ldc * element_bytes;
    return;
  }
  u8* const held = scratch_ + plan_.scratch.sums + (column - block_column) * 4;
  args_.partial = held;
  args_.partial_row_bytes = plan_.held_pitch;
  args_.c = writes_c_ ? in_c : held;
}

[[gnu::noinline]] void ExecuteKernel::run_plain_b(const RowBlock& a, Range depth, Range columns) {
  const Weights& b = job_.b;
  PlainPiece piece{.data = nullptr,
                   .stride_bytes = b.stride_bytes,
                   .transposed = b.order == Weights::Order::kColumns,
                   .element_bytes = weight_step_bytes(a.dot),
                   .depth = depth.size(),
                   .columns = 0};
  const auto address_of = [&](i64 column) {
    if (piece.transposed)
      return b.data + column * b.stride_bytes + depth.begin * piece.element_bytes;
    return b.data + depth.begin * b.stride_bytes + column * piece.element_bytes;
  };

  i64 column = columns.begin;
  // A kernel would read past the end of a last, partial panel, so that one is always copied.
  if (plan_.reads_plain_b && columns.size() >= kPanelColumns) {
    const i64 whole = columns.size() / kPanelColumns * kPanelColumns;
    point_to_columns(a, columns.begin, column);
    args_.b_stride_bytes = b.stride_bytes;
    const Panels panels = piece.transposed ? Panels::kPlainColumns : Panels::kPlain;
    run_tiles(a, {address_of(column), 0, panels}, whole);
    column += whole;
  }
  u8* const copy = scratch_ + plan_.scratch.b;
  for (; column < columns.end; column += piece.columns) {
    piece.data = address_of(column);
    piece.columns = std::min(plan_.copied_columns, columns.end - column);
    {
      const Timer timer(&TimeBreakdown::packing);
      copy_to_panels(piece, plan_.access.target, copy);
    }
    point_to_columns(a, columns.begin, column);
    run_tiles(a, {copy, piece.panel_bytes(), piece.panels()}, piece.columns);
  }
}

void ExecuteKernel::run_tiles(const RowBlock& a, const PanelView& b, i64 columns) {
  args_.b = b.data;
  args_.panel_bytes = b.panel_bytes;
  args_.column_excess = b.column_excess;
  BlockShape shape{.key = key_,
                   .rows = a.rows,
                   .columns = columns,
                   .run_depth = run_depth_,
                   .runs = count_runs(a),
                   .has_margin = a.has_margin,
                   .has_column_excess = b.column_excess != nullptr && count_runs(a) == 1,
                   // A copy has just been written, so there is nothing to fetch.
                   .panel_bytes = job_.b.order == Weights::Order::kPanels ? b.panel_bytes : 0,
                   .limits = plan_.tile};
  shape.key.access.panels = b.panels;
  last_tiling_ = &remembered_tiles(shape);
  run_launches(*last_tiling_, args_);
}

// A stage takes consecutive rows of C, and the columns of one group, at a time.
[[gnu::noinline]] void ExecuteKernel::hand_over(const RowBlock& a, Range columns) const {
  const Timer timer(&TimeBreakdown::output);
  const Destination& to = job_.to;
  const i64 element_bytes = output_bytes(job_.epilogue.key.output);
  const i64 c_pitch = to.ldc * element_bytes;
  const bool in_c = to.c != nullptr;
  u8* const results =
      in_c ? static_cast<u8*>(to.c) + a.first_row * c_pitch + columns.begin * element_bytes
           : scratch_ + plan_.scratch.sums;
  const i64* const result_rows = in_c ? a.c_rows : tables_.sums;

  for (i64 row = 0; row < a.rows;) {
    i64 end = row + 1;
    while (end < a.rows && a.c_rows[end] == a.c_rows[end - 1] + c_pitch) ++end;
    for (i64 column = columns.begin; column < columns.end;) {
      const i64 next = std::min(columns.end, round_up(column + 1, job_.group_columns));
      to.stage->run(
          to.stage->context,
          {.first_row = static_cast<int>(a.first_row + a.c_rows[row] / c_pitch),
           .rows = static_cast<int>(end - row),
           .first_column = static_cast<int>(column),
           .columns = static_cast<int>(next - column),
           .results = results + result_rows[row] + (column - columns.begin) * element_bytes,
           .ld = static_cast<int>(in_c ? to.ldc : plan_.held_pitch / element_bytes),
           .row_sums = to.stage->wants_row_sums ? tables_.terms + row : nullptr});
      column = next;
    }
    row = end;
  }
}

}  // namespace briskgemm
