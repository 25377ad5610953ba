#include "engine/conv/plan.h"

#include <algorithm>

#include "base/timer.h"
#include "engine/dot_choice.h"
#include "os/cache_sizes.h"

namespace briskgemm {
namespace {

constexpr i64 kMostBoxPixels = 1024;

// A stretch of the input that holds all that `pixels` read.
ByteRuns input_stretch(const detail::Int8Conv& conv, const Pass& pass, Range pixels) {
  const auto bound = [&](i64 pixel, bool upper) {
    i64 below = pass.pixels(), offset = 0;
    for (int d = 0; d < kAxes; ++d) {
      const PassAxis& axis = pass.axes[d];
      below /= axis.outputs;
      const i64 source = axis.source(pixel / below % axis.outputs, upper ? axis.taps - 1 : 0);
      // Neighbours along this axis read all over the later ones.
      if (d > 0 && (axis.outputs > 1 || axis.inputs > 1)) {
        return offset +
               std::clamp<i64>(source + (upper ? 1 : 0), 0, axis.inputs) * axis.input_pitch;
      }
      if (d == 0) offset = source * axis.input_pitch;
    }
    return offset + (upper ? pass.axes[0].input_pitch : 0);
  };
  const i64 begin = bound(pixels.begin, false);
  return {static_cast<const u8*>(conv.input) + begin, 1, bound(pixels.end - 1, true) - begin, 0};
}

void plan_strips(const ConvShape& shape, const PassLayout& layout, i64 columns, ConvPlan& plan) {
  const i64 outputs = shape.out_channels / shape.groups;
  i64 groups = 1;
  if (!layout.own_lanes) {
    // Enough groups to use whole cache lines of the input.
    groups = std::clamp<i64>(128 / std::max(layout.channels, 1), 1, shape.groups);
    plan.columns = groups * outputs;
  } else {
    const bool depthwise = outputs == 1 && layout.planes() == 1;
    const i64 most = depthwise ? 256 : layout.planes() > 2 ? 32 : 64;
    plan.columns =
        columns <= most ? columns : std::min(most, round_up(even_block(columns, most), 64));
    // A strip starts on a panel, which may be inside a group.
    groups = ceil_div(plan.columns, outputs) + (kPanelColumns % outputs != 0 ? 1 : 0);
  }
  plan.channels = std::min<i64>(groups, shape.groups) * layout.channels;
}

}  // namespace

Dot choose_conv_dot(const detail::Int8Conv& conv, const Pass& pass, Target target, Range pixels) {
  const Timer timer(&TimeBreakdown::packing);
  const PassLayout& layout = pass.layout;
  const bool one_run =
      !layout.own_lanes &&
      pass.stored_taps[0] * pass.stored_taps[1] * pass.stored_taps[2] == layout.run_taps;
  return choose_dot(
      target, pass.weights->matrix.safe, one_run ? layout.steps() : 0, [&](u8 enough) {
        if (conv.signed_input) return u8{255};
        const u8 largest =
            simd_ops<ByteOps>(target).largest(input_stretch(conv, pass, pixels), enough);
        return std::max(largest, static_cast<u8>(conv.padding));
      });
}

ConvPlan plan_conv(const detail::Int8Conv& conv, const Pass& pass, KernelKey key,
                   const Share& share) {
  const PassLayout& layout = pass.layout;
  const Target target = key.target;
  ConvPlan plan{key.dot, {1, 1, 1, 1}, 0, 0};
  const i64 uses = i64{layout.columns()} * conv.shape.out_channels / conv.shape.groups;
  const bool can_widen = !layout.own_lanes && layout.channels % kStepDepth == 0 && !key.row_terms;
  if (can_widen && widens_first(key.dot, share.rows.size(), uses)) plan.dot = Dot::kWidened;
  plan_strips(conv.shape, layout,
              std::min<i64>(share.panels.size() * kPanelColumns, conv.shape.out_channels), plan);

  // Narrow groups do too little with each byte to hide its coming from L2.
  const bool light = layout.own_lanes ||
                     (conv.shape.groups > 1 && conv.shape.out_channels <= 32 * conv.shape.groups);
  const i64 budget = light ? cache_sizes().l1_bytes / 2 : cache_sizes().l2_bytes * 2 / 5;
  const auto fits = [&](const Box& box) {
    const i64 pixels = box[0] * box[1] * box[2] * box[3];
    // A full tile is worth having at any size.
    return pixels <= kMostTileRows ||
           (pixels <= kMostBoxPixels &&
            Window(conv, pass, target, plan.dot, box, plan.columns, plan.channels).read_bytes() <=
                budget);
  };
  // Gives `axis` the largest even block of `wanted` that fits.
  const auto grow = [&](int axis, i64 wanted) {
    Box box = plan.box;
    i64 fitting = 1, too_many = std::min(wanted, kMostBoxPixels) + 1;
    for (box[axis] = too_many - 1; fitting + 1 < too_many; box[axis] = (fitting + too_many) / 2) {
      (fits(box) ? fitting : too_many) = box[axis];
    }
    plan.box[axis] = even_block(wanted, fitting);
  };

  const i64 width = pass.axes[kWidth].outputs;
  i64 lines = (share.rows.end - 1) / width - share.rows.begin / width + 1;
  // Output lines that share input lines go together, even if that means cutting the width.
  constexpr i64 kSharingLines = 6;
  if (layout.stepping != Stepping::kRows && pass.axes[2].taps > pass.axes[2].stride) {
    plan.box[2] = std::min({kSharingLines, lines, pass.axes[2].outputs});
  }
  grow(kWidth, width);
  plan.box[2] = 1;
  for (int d = kWidth - 1; d >= 0; --d) {
    const i64 outputs = pass.axes[d].outputs;
    grow(d, std::min(lines, outputs));
    if (plan.box[d] < outputs) break;
    lines = ceil_div(lines, outputs);
  }
  return plan;
}

}  // namespace briskgemm
