#include "engine/small_product.h"

#include "engine/strip.h"
#include "kernel/target.h"

namespace briskgemm {

bool run_small_product(const Product& product) {
  const Target target = selected_target();
  const Weights& b = product.b;
  const Destination& to = product.to;
  const i64 rows = product.a.rows;
  const DotTraits& format = traits(b.format.dot);
  const ByteRuns a{static_cast<const u8*>(product.a.data), rows, b.depth,
                   product.a.ld * format.a_element_bytes};

  AccessKey access = b.format;
  access.target = target;
  if (!format.float_sums) {
    const Backend& backend = backend_of(target);
    const DotLadder dots = backend.choose_dots(target, b.safe, b.depth / kStepDepth);
    access.dot =
        dots.choose([&](u8 enough) { return simd_ops<ByteOps>(target).largest(a, enough); });
    if (access.dot == Dot::kWiden && repays_widening(backend.costs, rows, b.columns)) return false;
  }
  const StripEpilogue strip(to, {b.format.dot, b.depth}, {0, b.columns}, b.columns, target);
  if (strip.to().stage != nullptr) return false;
  const LoweredEpilogue& epilogue = strip.lowered();
  EpilogueKey finish = epilogue.key;
  if (to.residual != nullptr) finish.residual = Residual::kAdded;

  i64 a_rows[kMostSmallRows];
  i64 c_rows[kMostSmallRows];
  i32 row_sums[kMostSmallRows];
  KernelArgs args;
  args.a = a.data;
  args.a_rows = a_rows;
  args.taps = &kOnlyTap;
  args.taps_end = &kOnlyTap + 1;
  args.run_bytes = i64{b.depth} * format.a_element_bytes;
  args.b = b.data;
  args.b_end = b.end();
  args.panel_bytes = b.last_panel_bytes;
  args.partial = args.c = static_cast<u8*>(to.c);
  args.partial_row_bytes = to.ldc * output_bytes(finish.output);
  args.partial_scale = product.beta;
  args.epilogue = &epilogue.args;
  args.epilogue_column = 0;
  args.row_terms = row_sums;
  args.c_rows = c_rows;
  args.residual_offset = address_difference(to.residual, to.c);
  fill_rows(a_rows, rows, a.pitch);
  fill_rows(c_rows, rows, args.partial_row_bytes);
  if (finish.row_terms) {
    const Timer timer(&TimeBreakdown::packing);
    simd_ops<ByteOps>(target).sum_rows(a.data, a_rows, rows, args.taps, args.taps_end, b.depth,
                                       row_sums);
  }

  const TileKey first_values{.starts = epilogue.args.starts != nullptr,
                             .partial = product.beta != 0};
  run_launches(
      remembered_tiles({.key = {access, first_values, finish},
                        .rows = rows,
                        .columns = b.columns,
                        .run_depth = b.depth,
                        .panel_bytes = args.panel_bytes,
                        .limits = {product.limits.tile_rows, product.limits.tile_columns}}),
      args);
  return true;
}

}  // namespace briskgemm
