#include "engine/conv/slide.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "engine/tiling.h"
#include "kernel/target.h"
#include "os/scratch.h"
#include "pack/bytes.h"

namespace briskgemm {
namespace {

constexpr i64 kMostPixels = 512;
// Bounds the arranged copy of the weights.
constexpr i64 kMostSteps = 128;
// Lines above and below the image are read from one line of padding, which this bounds.
constexpr i64 kPaddingBytes = 64 << 10, kMostReachBytes = 1 << 20;

// Outputs this far apart read inputs a whole number of dilations apart, so they share columns.
i64 output_spacing(const PassAxis& width) {
  return width.dilation / std::gcd(width.stride, width.dilation);
}

// Some pixels of each of several lines.
class Slide {
 public:
  Slide(const detail::Int8Conv& conv, const Pass& pass, Range columns, KernelKey key,
        const KernelArgs& args)
      : conv_(conv),
        pass_(pass),
        width_(pass.axes[kWidth]),
        columns_(columns),
        key_(key),
        first_(args),
        spacing_(output_spacing(width_)),
        c_pitch_(conv.to.ldc * output_bytes(key.output)) {
    const PassLayout& layout = pass.layout;
    const bool depthwise = layout.channels == 1;
    key_.line_shape = depthwise ? std::min(layout.rows(), kStepDepth + layout.rows() % kStepDepth)
                                : layout.planes();
    key_.kernel_columns = layout.columns();
    key_.stride = width_.stride * spacing_ / width_.dilation;
  }

  // With no lines, it only finds the kernels.
  bool run(Range lines, Range xs) const {
    const i64 step = width_.stride * width_.input_pitch;
    const i64 chunk = even_block(xs.size(), std::clamp<i64>(kPaddingBytes / step, 1, kMostPixels));
    for (i64 x = xs.begin; x < xs.end; x += chunk) {
      if (!run_chunk(lines, {x, std::min(x + chunk, xs.end)})) return false;
    }
    return true;
  }

 private:
  bool run_chunk(Range lines, Range xs) const {
    // The pixels fall into `phases` series, of which the first `longer` have one pixel more.
    const i64 phases = std::min(spacing_, xs.size()), count = ceil_div(xs.size(), phases);
    const i64 longer = xs.size() - (count - 1) * phases;
    const Tiling tilings[] = {
        plan_tiles(key_, count, columns_.size()),
        plan_tiles(key_, longer < phases ? count - 1 : count, columns_.size())};
    if (!tilings[0].is_generated() || !tilings[1].is_generated()) return false;
    if (lines.size() == 0) return true;

    i64 a_rows[2 * kMostPixels], c_rows[2 * kMostPixels];
    for (i64 phase = 0; phase < phases; ++phase) {
      for (i64 i = 0; i < count; ++i) {
        const i64 x = xs.begin + phase + i * spacing_;
        a_rows[phase * count + i] = width_.source(x, 0) * width_.input_pitch;
        c_rows[phase * count + i] = x * width_.output_pitch * c_pitch_;
      }
    }
    const i64 reach_begin =
        std::clamp<i64>(width_.source(xs.begin, 0), 0, width_.inputs) * width_.input_pitch;
    const i64 reach_end =
        std::clamp<i64>(width_.source(xs.end - 1, width_.taps - 1) + 1, 0, width_.inputs) *
        width_.input_pitch;
    const Scratch padding(reach_end - reach_begin), taps(pass_.layout.rows() * i64{sizeof(Tap)});
    std::memset(padding.get(), conv_.padding, reach_end - reach_begin);
    const auto* image = static_cast<const u8*>(conv_.input);
    const i64 padding_line = address_difference(padding.get(), image) - reach_begin;

    KernelArgs args = first_;
    args.taps = taps.get<Tap>();
    args.taps_end = args.taps + (pass_.layout.channels == 1 ? pass_.layout.rows() & -kStepDepth
                                                            : pass_.layout.rows());
    args.run_bytes = width_.dilation * width_.input_pitch;
    args.line_bytes = width_.inputs * width_.input_pitch;
    args.padding_bytes = conv_.padding * 0x01010101U;

    const PassAxis &batch = pass_.axes[0], &time = pass_.axes[1], &height = pass_.axes[2];
    i64 y = lines.begin % height.outputs, t = lines.begin / height.outputs % time.outputs;
    i64 n = lines.begin / height.outputs / time.outputs;
    for (i64 line = lines.begin; line < lines.end; ++line) {
      Tap* tap = taps.get<Tap>();
      pass_.each_line(t, y, [&](i64 offset) {
        tap++->offset = offset == kOutside ? padding_line : n * batch.input_pitch + offset;
      });
      const i64 pixel = pass_.first_output + n * batch.output_pitch + t * time.output_pitch +
                        y * height.output_pitch;
      for (i64 phase = 0; phase < phases; ++phase) {
        args.a = image + columns_.begin;
        args.a_rows = a_rows + phase * count;
        args.b = first_.b;
        args.columns = first_.columns;
        args.c = static_cast<u8*>(conv_.to.c) + pixel * c_pitch_ +
                 columns_.begin * output_bytes(key_.output);
        args.c_rows = c_rows + phase * count;
        tilings[phase < longer ? 0 : 1].run(args);
      }
      if (++y == height.outputs) y = 0, ++t;
      if (t == time.outputs) t = 0, ++n;
    }
    return true;
  }

  const detail::Int8Conv& conv_;
  const Pass& pass_;
  const PassAxis& width_;
  const Range columns_;
  KernelKey key_;
  const KernelArgs& first_;
  const i64 spacing_;
  const i64 c_pitch_;
};

}  // namespace

bool can_slide(const detail::Int8Conv& conv, const Pass& pass, KernelKey key) {
  const PassLayout& layout = pass.layout;
  const PassAxis& width = pass.axes[kWidth];
  const int channels = layout.channels;
  const bool arranged = channels == 1 ? layout.stepping == Stepping::kRows
                                      : channels == 4 || channels == 8 || channels == 16;
  const bool plain_dot = key.dot == Dot::kVnni || key.dot == Dot::kPairs || key.dot == Dot::kWiden;
  return arranged && key.target != Target::kPortable && plain_dot && !key.row_terms &&
         conv.shape.groups > 1 && conv.shape.out_channels == conv.shape.in_channels &&
         layout.steps() > 0 && conv.shape.input_pixels() > 0 && !conv.signed_input &&
         conv.to.then == nullptr && width.taps <= kMostSlidingColumns &&
         layout.steps() <= kMostSteps &&
         width.stride * output_spacing(width) <= kMostSlidingStride * width.dilation &&
         width.taps * width.dilation <= kMostReachBytes / width.input_pitch;
}

bool slide(const detail::Int8Conv& conv, const Pass& pass, Range pixels, Range columns,
           KernelKey key, KernelArgs args) {
  const ByteOps& ops = simd_ops<ByteOps>(key.target);
  const Machine& machine = machine_of(key.target);
  const i64 bytes = ceil_div(columns.size(), kPanelColumns) * args.panel_bytes;
  key.reading = pass.layout.channels == 1 ? Reading::kSlidingRows : Reading::kSlidingGroups;
  const KernelKey widest =
      key | KernelKey{.vectors = static_cast<u8>(tile_columns(key, kMostPixels) / machine.lanes)};
  // The kernels use each weight too briefly to arrange it themselves.
  const Scratch arranged(widens_b(key) ? 2 * bytes : transposes_b(widest) ? bytes : 0);
  if (widens_b(key)) {
    ops.widen_weights(args.b, bytes / kPanelStepBytes, arranged.get());
    args.b = arranged.get();
    args.panel_bytes *= 2;
  } else if (transposes_b(widest)) {
    const i64 tile_bytes = tile_panels(widest) * args.panel_bytes;
    const i64 transposed = ceil_div(columns.size(), machine.lanes) / widest.vectors * tile_bytes;
    for (i64 at = 0; at < transposed; at += tile_bytes)
      ops.transpose_weights(args.b + at, args.panel_bytes, arranged.get() + at);
    std::memcpy(arranged.get() + transposed, args.b + transposed, bytes - transposed);
    args.b = arranged.get();
  }

  const Slide slider(conv, pass, columns, key, args);
  const i64 width = pass.axes[kWidth].outputs;
  const auto run = [&](bool writes) {
    // A share may start and end in the middle of a line.
    for (i64 pixel = pixels.begin; pixel < pixels.end;) {
      const i64 line = pixel / width, x = pixel % width, left = pixels.end - pixel;
      const i64 lines = x == 0 ? std::max<i64>(left / width, 1) : 1;
      const Range xs{x, std::min(width, x + left)};
      if (!slider.run({line, writes ? line + lines : line}, xs)) return false;
      pixel += lines * xs.size();
    }
    return true;
  };
  // Doing a part twice is harmless, unless its output is also its residual.
  return (!key.residual || run(false)) && run(true);
}

}  // namespace briskgemm
