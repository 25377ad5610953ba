#include "engine/conv/plan.h"

#include <algorithm>
#include <numeric>

namespace briskgemm {
namespace {

// These bound the row tables.
constexpr i64 kMostBoxPixels = 1024;
constexpr i64 kMostSlidingPixels = 512;
// Lines above and below the image are read from one line of padding, which these bound.
constexpr i64 kMostPaddingBytes = 64 << 10;
constexpr i64 kMostReachBytes = 1 << 20;

i64 tap_bytes(i64 taps) { return round_up(taps * i64{sizeof(Tap)}, 64); }

i64 output_spacing(const PassAxis& width) {
  return width.dilation / std::gcd(width.stride, width.dilation);
}

// The key of the sliding kernels for this work, if they can do it.
std::optional<AccessKey> sliding_access(const ConvWork& work, Target target) {
  const PassAxis& width = work.pass.axes[kWidth];
  // Sliding kernels skip no weights, so a border region must not pass for a smaller filter.
  const std::optional<Reading> reading =
      sliding_reading(work.conv.shape, work.pass.weights->layout);
  if (!reading || work.has_stage || work.conv.shape.input_pixels() == 0) {
    return std::nullopt;
  }
  const i64 stride = width.stride * output_spacing(width) / width.dilation;
  if (stride > kMostSlidingStride || width.reach() * width.input_pitch > kMostReachBytes) {
    return std::nullopt;
  }
  const AccessKey access =
      with_filter(AccessKey{.target = target, .dot = work.dot, .reading = *reading},
                  work.pass.layout, stride, work.conv.signed_input);
  if (!backend_of(target).offers(access)) return std::nullopt;
  return access;
}

void plan_sliding(const ConvWork& work, ConvPlan& plan) {
  const PassAxis& width = work.pass.axes[kWidth];
  SlidingPlan& sliding = plan.sliding;
  sliding.spacing = output_spacing(width);
  const i64 pixel_bytes = width.stride * width.input_pitch;
  sliding.most_pixels = std::min(
      std::clamp<i64>(kMostPaddingBytes / pixel_bytes, 1, kMostSlidingPixels), width.outputs);
  sliding.padding_line_offset = tap_bytes(work.pass.layout.rows());
  const i64 padding_bytes =
      std::min<i64>(width.span(sliding.most_pixels), width.input) * width.input_pitch;
  // The tables hold all series side by side, each as long as the longest.
  plan.blocks.block_rows = 2 * sliding.most_pixels;
  lay_out_scratch(plan.blocks, false, sliding.padding_line_offset + round_up(padding_bytes, 64), 0);
}

// Sets the output channels of one window, and the input channels that they read.
void choose_channels(const ConvWork& work, const Costs& costs, WindowNeeds& needs) {
  const ConvShape& shape = work.conv.shape;
  const PassLayout& layout = work.pass.layout;
  const i64 outputs = shape.out_channels / shape.groups;
  i64 groups = 1;
  if (layout.own_lanes) {
    i64 most =
        layout.planes() > 2 ? costs.large_group_window_columns : costs.small_group_window_columns;
    if (!spreads(shape, layout)) most = costs.depthwise_window_columns;
    const i64 columns = work.columns.size();
    needs.columns =
        columns <= most ? columns : std::min(most, round_up(even_block(columns, most), 64));
    // A window starts on a panel, which may be inside a group.
    groups = ceil_div(needs.columns, outputs) + (kPanelColumns % outputs != 0 ? 1 : 0);
  } else {
    if (shape.groups > 1 && work.pass.weights->layout.run_taps == 1) {
      groups =
          std::clamp<i64>(costs.window_pixel_bytes / std::max(layout.channels, 1), 1, shape.groups);
    }
    needs.columns = groups * outputs;
  }
  needs.channels = std::min<i64>(groups, shape.groups) * layout.channels;
}

// Grows a box of output pixels, axis by axis, while its window stays within a budget.
class BoxSearch {
 public:
  BoxSearch(const ConvWork& work, const Costs& costs, i64 budget_bytes, WindowNeeds& needs)
      : work_(work), costs_(costs), needs_(needs), box_(needs.box), budget_(budget_bytes) {}

  void run() {
    const auto& axes = work_.pass.axes;
    // A small pass is mostly one box, and has no time for a search.
    box_ = {axes[kBatch].outputs, axes[kTime].outputs, axes[kHeight].outputs, axes[kWidth].outputs};
    if (work_.pixels.size() == volume(box_) && fits()) return;

    const i64 width = axes[kWidth].outputs;
    i64 lines = (work_.pixels.end - 1) / width - work_.pixels.begin / width + 1;
    box_ = {1, 1, 1, 1};
    // Output lines that share input lines go together, even if that means cutting the width.
    if (work_.pass.layout.stepping != Stepping::kRows &&
        axes[kHeight].kernel > axes[kHeight].stride) {
      box_[kHeight] = std::min({costs_.sharing_lines, lines, axes[kHeight].outputs});
    }
    grow(kWidth, width);
    box_[kHeight] = 1;
    for (int axis = kHeight; axis >= kBatch; --axis) {
      const i64 outputs = axes[axis].outputs;
      grow(axis, std::min(lines, outputs));
      if (box_[axis] < outputs) break;
      lines = ceil_div(lines, outputs);
    }
  }

 private:
  bool fits() const {
    const i64 pixels = volume(box_);
    if (box_[kWidth] > needs_.most_width) return false;
    if (pixels <= kMostTileRows) return true;  // A full tile is worth having at any size.
    return pixels <= kMostBoxPixels &&
           lay_out_window(work_.conv.shape, work_.pass, needs_).read_bytes <= budget_;
  }

  // Gives `axis` the largest even block of `wanted` that fits. Mostly all of it does, so that is
  // tried first.
  void grow(int axis, i64 wanted) {
    i64 fitting = 1;
    i64 too_many = std::min(wanted, kMostBoxPixels) + 1;
    box_[axis] = too_many - 1;
    while (fitting + 1 < too_many) {
      if (fits()) {
        fitting = box_[axis];
      } else {
        too_many = box_[axis];
      }
      box_[axis] = (fitting + too_many) / 2;
    }
    box_[axis] = even_block(wanted, fitting);
  }

  const ConvWork& work_;
  const Costs& costs_;
  const WindowNeeds& needs_;
  Box& box_;
  const i64 budget_;
};

// How many times over windows of this box bring in the pixels that they read, since neighbouring
// ones overlap.
double overlap(const Pass& pass, const Box& box) {
  double times = 1;
  // With Stepping::kRows, output lines share nothing anyway.
  for (int index = pass.layout.stepping == Stepping::kRows ? kWidth : kTime; index < kAxes;
       ++index) {
    const PassAxis& axis = pass.axes[index];
    const auto slots_for_each = [&](i64 outputs) {
      return 1.0 * std::min(axis.span(outputs), outputs * axis.kernel) / outputs;
    };
    times *= slots_for_each(box[index]) / slots_for_each(axis.outputs);
  }
  return times;
}

void choose_box(const ConvWork& work, const Costs& costs, CacheSizes caches, WindowNeeds& needs) {
  const ConvShape& shape = work.conv.shape;
  // Narrow groups do too little with each byte to hide its coming from L2. That is still better
  // than spending their time on the edges of a small window.
  const bool light =
      work.pass.layout.own_lanes ||
      (shape.groups > 1 && shape.out_channels <= costs.most_light_group_columns * shape.groups);
  if (light && !work.pass.layout.is_empty()) {
    BoxSearch(work, costs, caches.l1_bytes / 2, needs).run();
    if (overlap(work.pass, needs.box) <= costs.most_light_overlap) return;
  }
  BoxSearch(work, costs, i64{caches.l2_bytes} * costs.l2_percent_for_bytes / 100, needs).run();
}

// Whether a piece of a line should be one row.
bool repeats_columns(const ConvWork& work, const Costs& costs) {
  const ConvShape& shape = work.conv.shape;
  const PassLayout& layout = work.pass.layout;
  const PassAxis& width = work.pass.axes[kWidth];
  return shape.out_channels <= costs.most_repeated_channels &&
         work.pixels.size() >= costs.least_repeated_pixels && layout.own_lanes &&
         !layout.is_empty() && !spreads(shape, layout) && layout.channels == 1 && !work.has_stage &&
         width.stride == 1 && width.output_pitch == 1 && work.conv.to.ldc == shape.out_channels &&
         width.outputs >= 2 * kMostTileRows;
}

bool widens_window(const ConvWork& work, Target target) {
  const Costs& costs = backend_of(target).costs;
  const ConvShape& shape = work.conv.shape;
  const PassLayout& layout = work.pass.layout;
  const i64 outputs = shape.out_channels / shape.groups;
  // A few columns do better along the depth, which reads bytes.
  if (layout.own_lanes || outputs < costs.most_lone_columns_along_depth) return false;
  const Weights b = view_weights(work.pass.weights->matrix);
  if (is_left_to_folding(b, target, work.pixels.size(), outputs)) return false;
  if (layout.channels % kStepDepth == 0) {
    return repays_widening(costs, work.pixels.size(), layout.columns() * outputs);
  }
  // Each run is then widened by itself. On Zen 1 a 7x7 filter on 3 channels gains 1.24x, but runs
  // of 9 bytes gain nothing, and 4 x 4 pixels lose.
  constexpr i64 kLeastRunBytes = 12;
  constexpr i64 kLeastPixels = 32;
  // With gaps between the runs, the copy would outgrow what the kernels read.
  const PassAxis& width = work.pass.axes[kWidth];
  return shape.groups == 1 && width.stride <= width.kernel && layout.has_partial_step() &&
         layout.runs_in_row() == 1 && layout.run_bytes() >= kLeastRunBytes &&
         work.pixels.size() >= kLeastPixels &&
         repays_widening(costs, work.pixels.size(), layout.rows() * outputs);
}

void plan_windows(const ConvWork& work, Machine machine, ConvPlan& plan) {
  const ConvShape& shape = work.conv.shape;
  const PassLayout& layout = work.pass.layout;
  Plan& blocks = plan.blocks;
  const Costs& costs = blocks.backend->costs;
  if (layout.own_lanes) {
    blocks.access.reading = work.has_zero_points ? Reading::kOwnLaneSummed : Reading::kOwnLane;
  }
  if (work.dot == Dot::kWiden && widens_window(work, machine.target)) plan.dot = Dot::kWidened;

  WindowNeeds needs{};
  needs.signed_input = work.conv.signed_input;
  needs.widened = plan.dot == Dot::kWidened;
  needs.margin = !layout.own_lanes && !layout.is_empty() && layout.run_bytes() < kMarginBytes &&
                 short_runs_go_along_depth(costs, tap_count(layout), layout.run_bytes(),
                                           shape.out_channels / shape.groups);
  const bool repeats = repeats_columns(work, costs);
  needs.most_width = repeats ? costs.depthwise_window_columns / shape.out_channels : kMostBoxPixels;
  choose_channels(work, costs, needs);
  choose_box(work, costs, machine.caches, needs);

  WindowPlan& windows = plan.windows;
  windows.box = needs.box;
  windows.columns = needs.columns;
  windows.layout = lay_out_window(shape, work.pass, needs);
  blocks.block_rows = volume(needs.box);
  blocks.block_columns = std::min(blocks.block_columns, needs.columns);
  if (work.has_stage) blocks.block_columns = std::min(blocks.block_columns, costs.held_columns);
  // A vast dilation leaves gaps between the pixels of a window.
  plan.rows_are_lines =
      repeats && windows.layout.axes[kWidth].output_pitch == i64{shape.out_channels} * kStepDepth;
  if (plan.rows_are_lines) blocks.block_columns = needs.box[kWidth] * shape.out_channels;
  windows.last_tables_offset = tap_bytes(tap_count(layout));
  windows.window_offset =
      windows.last_tables_offset + round_up(2 * blocks.block_rows * i64{sizeof(i64)}, 64);
  lay_out_scratch(blocks, !work.writes_c, windows.window_offset + windows.layout.offsets.end, 0);
}

}  // namespace

DotLadder conv_dots(const Pass& pass, Target target) {
  const PassLayout& layout = pass.layout;
  const bool one_run = !layout.own_lanes && pass.stored_tap_count() == layout.run_taps;
  return backend_of(target).choose_dots(target, pass.weights->matrix.safe,
                                        one_run ? layout.steps() : 0);
}

ConvPlan plan_conv(const ConvWork& work, Machine machine) {
  ConvPlan plan;
  plan.dot = work.dot;
  plan.rows_are_lines = false;
  Plan& blocks = plan.blocks;
  blocks.backend = &backend_of(machine.target);
  blocks.access = AccessKey{.target = machine.target};
  blocks.block_depth = work.pass.weights->matrix.shape.depth;
  blocks.block_columns = work.columns.size();
  blocks.reads_plain_b = false;
  blocks.copied_columns = 0;
  const std::optional<AccessKey> access = sliding_access(work, machine.target);
  if (access && !repeats_columns(work, blocks.backend->costs)) {
    blocks.access = *access;
    plan_sliding(work, plan);
  } else {
    plan_windows(work, machine, plan);
  }
  return plan;
}

}  // namespace briskgemm
