#include "engine/matrix_rows.h"

#include <algorithm>

#include "kernel/target.h"
#include "os/scratch.h"
#include "quant/quantize_rows.h"
#include "quant/rotation.h"

namespace briskgemm {
namespace {

using Kind = Activations::Kind;

}  // namespace

MatrixRows::MatrixRows(const Product& product, const ProductPlan& plan, i64 c_pitch, u8* scratch)
    : product_(product),
      plan_(plan),
      tables_(plan.blocks.scratch, scratch),
      copy_(scratch + plan.blocks.scratch.a) {
  fill_rows(tables_.c, plan.blocks.block_rows, c_pitch);
  if (product.alpha != 1) std::fill_n(tables_.scales, plan.blocks.block_rows, product.alpha);
}

RowBlock MatrixRows::load(Range rows, i64 group) const {
  const Activations& a = product_.a;
  const i64 depth = product_.b.depth;
  RowBlock block{.rows = rows.size(),
                 .dot = plan_.dots.dots[0],
                 .a = copy_,
                 .a_rows = tables_.a,
                 .taps = &kOnlyTap,
                 .taps_end = &kOnlyTap + (depth > 0 ? 1 : 0),
                 .run_depth = depth,
                 .padded = false,
                 .scales = product_.alpha != 1 ? tables_.scales : nullptr,
                 .first_row = rows.begin,
                 .c_rows = tables_.c};
  i64 pitch = plan_.copy_pitch;
  if (depth == 0) {
    // There is nothing to read, and the source may be null.
  } else if (a.kind == Kind::kFloats) {
    block.a = reinterpret_cast<const u8*>(origin<float>(a, rows.begin, 0));
    if (a.transposed) {
      block.transposed_stride = a.ld * 4;
    } else {
      pitch = a.ld * 4;
    }
  } else if (pitch == 0) {
    block.a = origin<u8>(a, rows.begin, group * depth);
    pitch = a.ld;
  } else {
    copy(rows, group, block);
  }
  fill_rows(tables_.a, block.rows, pitch);
  if (plan_.dots.rungs > 1 && depth > 0) choose_dot(pitch, block);
  return block;
}

void MatrixRows::copy(Range rows, i64 group, RowBlock& block) const {
  const Timer timer(&TimeBreakdown::packing);
  const Activations& a = product_.a;
  const i64 depth = product_.b.depth;
  block.padded = true;
  const bool rotates = a.kind == Kind::kRotatedFloatsByRow;
  const bool by_row = rotates || a.kind == Kind::kFloatsByRow;
  if (!by_row && a.kind != Kind::kFloatsByChunk) {
    return copy_activations(a, {rows.begin, rows.size(), group, depth, copy_});
  }

  const Target target = plan_.blocks.access.target;
  const QuantizeRowsOps& ops = simd_ops<QuantizeRowsOps>(target);
  const QuantizeRowsOps::Block floats{.from = origin<float>(a, rows.begin, 0),
                                      .from_stride_bytes = a.ld * 4,
                                      .to = copy_,
                                      .to_stride_bytes = plan_.copy_pitch,
                                      .rows = rows.size(),
                                      .columns = depth};
  if (by_row) {
    const Scratch rotated(QuantizeRowsOps::ByRow::scratch_floats(depth) * 4);
    const bool boosted =
        ops.by_row(floats, {.scales = tables_.scales,
                            .zero_points = tables_.terms,
                            .boosts = tables_.boosts,
                            .rotation = rotates ? &simd_ops<RotationOps>(target) : nullptr,
                            .scratch = rotated.get<float>()});
    block.scales = tables_.scales;
    block.zero_points = tables_.terms;
    if (boosted) block.boosts = tables_.boosts;
    return;
  }
  const bool boosted =
      ops.by_chunk(floats, {.scales_offset = chunk_scales_offset(depth),
                            .start_factor = block_format(product_.b.format).start_factor(),
                            .boosts = tables_.boosts});
  // The sums of block weights have no other scale, so a boost is the row's scale.
  if (boosted) block.scales = tables_.boosts;
}

// Takes the fastest dot that is exact on this block, and widens the block if that is planned.
void MatrixRows::choose_dot(i64 pitch, RowBlock& block) const {
  const Timer timer(&TimeBreakdown::packing);
  const ByteOps& ops = simd_ops<ByteOps>(plan_.blocks.access.target);
  const ByteRuns bytes{block.a, block.rows, block.run_depth, pitch};
  block.dot = plan_.dots.choose([&](u8 enough) { return ops.largest(bytes, enough); });
  if (block.dot != Dot::kWiden || plan_.widened_pitch == 0) return;

  u8* const widened = copy_ + plan_.blocks.block_rows * plan_.copy_pitch;
  ops.widen(bytes, widened, plan_.widened_pitch);
  fill_rows(tables_.a, block.rows, plan_.widened_pitch);
  block.a = widened;
  block.dot = Dot::kWidened;
  block.padded = true;
}

}  // namespace briskgemm
