// A convolution becomes passes, a pass border regions, and a region shares and strips. Each strip
// gets a plan, and runs on the same ExecuteKernel as a product does. A share of a 3x3 convolution
// may go to winograd/ instead.
#include "engine/conv/conv.h"

#include <algorithm>

#include "engine/conv/missing_taps.h"
#include "engine/conv/regions.h"
#include "engine/conv/repeated_columns.h"
#include "engine/conv/small_conv.h"
#include "engine/conv/small_sliding.h"
#include "engine/conv/sources.h"
#include "engine/conv/winograd/run.h"
#include "engine/sharing.h"
#include "engine/strip.h"
#include "kernel/target.h"
#include "simd/float_environment.h"

namespace briskgemm {
namespace {

void run_pointwise(const Convolution& conv, int thread_id, int num_threads) {
  const ConvShape& shape = conv.shape;
  const Activations a{
      .kind = conv.signed_input ? Activations::Kind::kInt8 : Activations::Kind::kUint8,
      .data = conv.input,
      .rows = static_cast<int>(shape.output_pixels()),
      .columns = shape.in_channels,
      .ld = shape.in_channels};
  // A pass's depth is whole steps, which A need not have.
  Int8Weights matrix = conv.weights.passes.front().matrix;
  matrix.shape.depth = shape.in_channels;
  run_product({a, view_weights(matrix), conv.to}, thread_id, num_threads);
}

// The offset in the input of the first byte that `pixel` may read, or of the one past the last.
i64 input_bound(const Pass& pass, i64 pixel, bool upper) {
  const PassAxis& batch = pass.axes[kBatch];
  i64 pixels_below = pass.pixels() / batch.outputs;
  const i64 image = pixel / pixels_below * batch.input_pitch;
  for (int index = kTime; index < kAxes; ++index) {
    const PassAxis& axis = pass.axes[index];
    pixels_below /= axis.outputs;
    if (axis.outputs == 1 && axis.input <= 1) continue;
    // Neighbours along this axis read all over the later ones.
    const i64 output = pixel / pixels_below % axis.outputs;
    const i64 position =
        upper ? axis.position(output, axis.kernel - 1) + 1 : axis.position(output, 0);
    return image + std::clamp<i64>(position, 0, axis.input) * axis.input_pitch;
  }
  return image + (upper ? batch.input_pitch : 0);
}

Dot choose_dot(const Convolution& conv, const Pass& pass, Range pixels, Target target) {
  const Timer timer(&TimeBreakdown::packing);
  return conv_dots(pass, target).choose([&](u8 enough) -> u8 {
    if (conv.signed_input) return 255;
    const i64 begin = input_bound(pass, pixels.begin, false);
    const i64 end = input_bound(pass, pixels.end - 1, true);
    const ByteRuns input{static_cast<const u8*>(conv.input) + begin, 1, end - begin, 0};
    return std::max(simd_ops<ByteOps>(target).largest(input, enough), conv.padding);
  });
}

// The weights of a strip as sliding kernels read them: kept from packing time if those suit the
// plan, and else made now.
class SlidingWeights {
 public:
  SlidingWeights(const PassWeights& weights, const ConvPlan& plan, Range columns)
      : backend_(*plan.blocks.backend),
        access_{.target = plan.blocks.access.target,
                .dot = plan.dot,
                .reading = plan.blocks.access.reading},
        panels_{.data = panel_at(weights.matrix, columns.begin / kPanelColumns),
                .panel_bytes = panel_bytes(weights.matrix.shape),
                .columns = columns.size(),
                .depth = weights.matrix.shape.depth},
        is_kept_(weights.arranged.data != nullptr && weights.arranged.access == access_ &&
                 columns.begin % backend_.tile_columns(access_, kMostTileRows) == 0),
        made_bytes_(is_kept_ ? 0 : backend_.arranged_bytes(access_, panels_)),
        made_(made_bytes_),
        data_(made_.get()) {
    if (made_bytes_ > 0) backend_.arrange(access_, panels_, made_.get());
    if (!is_kept_) return;
    StoredPanels before = panels_;
    before.columns = columns.begin;
    data_ = weights.arranged.data.get() + backend_.arranged_bytes(access_, before);
  }

  const u8* data() const { return data_; }

 private:
  const Backend& backend_;
  const AccessKey access_;
  const StoredPanels panels_;
  const bool is_kept_;
  const i64 made_bytes_;
  const Scratch made_;
  const u8* data_;
};

void execute(const ConvWork& work, const Destination& to, const LoweredEpilogue& epilogue,
             Machine machine) {
  const ConvShape& shape = work.conv.shape;
  const ConvPlan plan = plan_conv(work, machine);
  const Scratch scratch(plan.blocks.scratch.bytes);
  Weights b = view_weights(work.pass.weights->matrix);
  Job job{b, to, epilogue, shape.out_channels / shape.groups};
  if (plan.rows_are_lines) {
    const RepeatedColumns repeated(b, epilogue, plan.blocks.block_columns);
    const Job line_job{repeated.b(), to, repeated.epilogue(), job.group_columns};
    ExecuteKernel kernel(plan.blocks, line_job, scratch.get());
    return feed_window_rows(work, plan, scratch.get(), kernel);
  }
  if (!slides(plan.blocks.access.reading)) {
    ExecuteKernel kernel(plan.blocks, job, scratch.get());
    return feed_window_rows(work, plan, scratch.get(), kernel);
  }
  // Sliding kernels see all groups side by side. Those that aren't stored so fill a panel each.
  b.columns = shape.out_channels;
  b.groups = 1;
  const SlidingWeights arranged(*work.pass.weights, plan, work.columns);
  job.arranged_b = arranged.data();
  ExecuteKernel kernel(plan.blocks, job, scratch.get());
  feed_sliding_rows(work, plan, scratch.get(), kernel);
}

void run_strip(const Convolution& callers, const Pass& pass, Range pixels, Range columns,
               Machine machine) {
  const ConvShape& shape = callers.shape;
  const StripEpilogue epilogue(callers.to, {Dot::kBytes, shape.depth()}, columns,
                               shape.out_channels, machine.target);
  const Destination& to = epilogue.to();
  const Convolution conv{shape,           callers.input,   callers.signed_input,
                         callers.padding, callers.weights, to};
  const ConvWork work{.conv = conv,
                      .pass = pass,
                      .pixels = pixels,
                      .columns = columns,
                      .dot = choose_dot(conv, pass, pixels, machine.target),
                      .has_zero_points = epilogue.lowered().key.row_terms != 0,
                      .has_stage = to.stage != nullptr,
                      .writes_c = to.c != nullptr};
  if (!misses_products(conv, pass)) return execute(work, to, epilogue.lowered(), machine);
  const Scratch starts(columns.size() * 4);
  execute(work, to,
          with_missing_products(conv, pass, columns, epilogue.lowered(), starts.get<u32>()),
          machine);
}

// Calls run(columns) for each strip of `panels`.
template <class Run>
void each_strip(const Convolution& conv, const Pass& pass, Range panels, Run run) {
  const Weights b = view_weights(pass.weights->matrix);
  const i64 most_panels = strip_panels(conv.to, kPanelColumns);
  for (i64 panel = panels.begin; panel < panels.end; panel += most_panels) {
    run(Range{b.first_column(panel), b.first_column(std::min(panel + most_panels, panels.end))});
  }
}

void run_region(const Convolution& conv, const Pass& pass, int thread_id, int num_threads,
                Machine machine) {
  const Weights b = view_weights(pass.weights->matrix);
  const float row_cost = conv.shape.groups > 1 ? kRowCostOfGroups : kRowCostInPlace;
  const Share share =
      partition({pass.pixels(), b.groups * b.group_panels(), row_cost}, thread_id, num_threads);
  if (share.empty()) return;
  each_strip(conv, pass, share.panels,
             [&](Range columns) { run_strip(conv, pass, share.rows, columns, machine); });
}

// The pixels of `region` that lie in the first `lines` output lines of the whole `pass`.
i64 pixels_above(const Pass& pass, const Pass& region, i64 lines) {
  const i64 height = pass.axes[kHeight].outputs;
  const i64 own_height = region.axes[kHeight].outputs;
  const i64 top = region.first_output / pass.axes[kWidth].outputs;
  const i64 own_lines =
      lines / height * own_height + std::clamp<i64>(lines % height - top, 0, own_height);
  return own_lines * region.axes[kWidth].outputs;
}

// The rows of `share` are whole output lines. Either algorithm writes just those, so each thread id
// may take the one that is faster on its target and its data.
void run_lines(const Convolution& conv, const Share& share, Machine machine) {
  if (share.empty()) return;
  const ConvShape& shape = conv.shape;
  const Pass pass = make_pass(shape, conv.weights, {});
  const i64 width = pass.axes[kWidth].outputs;
  const auto line_parts = static_cast<int>(pass.pixels() / width / share.rows.size());
  const Dot direct_dot =
      choose_dot(conv, pass, {share.rows.begin * width, share.rows.end * width}, machine.target);
  each_strip(conv, pass, share.panels, [&](Range columns) {
    const WinogradPlan plan = plan_winograd(shape, share.rows, columns.size(), machine);
    if (beats_direct(plan, direct_dot)) return run_winograd(conv, plan, share.rows, columns);
    each_region(pass, line_parts, [&](const Pass& region) {
      const Range pixels{pixels_above(pass, region, share.rows.begin),
                         pixels_above(pass, region, share.rows.end)};
      if (pixels.size() > 0) run_strip(conv, region, pixels, columns, machine);
    });
  });
}

}  // namespace

bool is_pointwise(const ConvShape& shape) {
  return shape.groups == 1 && std::ranges::all_of(shape.axes, [&](const ConvAxis& axis) {
           return axis.kernel == 1 && axis.stride == 1 && axis.pad_before == 0 &&
                  axis.pad_after == 0 && (!shape.transposed || axis.output_pad == 0);
         });
}

void run_convolution(const Convolution& conv, int thread_id, int num_threads) {
  const ConvShape& shape = conv.shape;
  if (is_pointwise(shape)) return run_pointwise(conv, thread_id, num_threads);

  const DefaultFloatEnvironment environment;
  if (num_threads == 1 &&
      (shape.groups == 1 ? run_small_convolution(conv) : run_small_sliding(conv)))
    return;
  const Machine machine{selected_target(), cache_sizes()};
  if (const std::optional<Share> share =
          winograd_share(shape, conv.weights, thread_id, num_threads)) {
    return run_lines(conv, *share, machine);
  }
  std::array<i64, 3> passes{};
  for (int d = 0; d < 3; ++d)
    passes[d] = std::min<i64>(pass_period(shape, d), shape.output_size(d));
  for (int t = 0; t < passes[0]; ++t) {
    for (int y = 0; y < passes[1]; ++y) {
      for (int x = 0; x < passes[2]; ++x) {
        each_region(
            make_pass(shape, conv.weights, {t, y, x}), num_threads,
            [&](const Pass& region) { run_region(conv, region, thread_id, num_threads, machine); });
      }
    }
  }
}

}  // namespace briskgemm
