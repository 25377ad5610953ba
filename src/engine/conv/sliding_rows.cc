#include <algorithm>
#include <cstring>

#include "engine/conv/sources.h"

namespace briskgemm {
namespace {

class SlidingRows {
 public:
  SlidingRows(const ConvWork& work, const ConvPlan& plan, u8* scratch, ExecuteKernel& kernel)
      : work_(work),
        pass_(work.pass),
        width_(pass_.axes[kWidth]),
        plan_(plan),
        kernel_(kernel),
        tables_(plan.blocks.scratch, scratch),
        taps_(reinterpret_cast<Tap*>(scratch + plan.blocks.scratch.a)),
        padding_(scratch + plan.blocks.scratch.a + plan.sliding.padding_line_offset),
        image_(static_cast<const u8*>(work.conv.input)) {}

  // A share may start and end in the middle of a line.
  void feed() {
    const i64 width = width_.outputs;
    for (i64 pixel = work_.pixels.begin; pixel < work_.pixels.end;) {
      const i64 left = work_.pixels.end - pixel;
      const i64 line = pixel / width;
      const Range xs{pixel % width, std::min(width, pixel % width + left)};
      const i64 lines = xs.size() == width ? left / width : 1;
      const i64 chunk = even_block(xs.size(), plan_.sliding.most_pixels);
      for (i64 x = xs.begin; x < xs.end; x += chunk) {
        feed_lines({line, line + lines}, {x, std::min(x + chunk, xs.end)});
      }
      pixel += lines * xs.size();
    }
  }

 private:
  // Fills a line of padding for the pixels `xs`. Returns its offset as a tap would hold it.
  i64 make_padding_line(Range xs) const {
    const auto offset_of = [&](i64 position) {
      return std::clamp<i64>(position, 0, width_.input) * width_.input_pitch;
    };
    const Range read{offset_of(width_.position(xs.begin, 0)),
                     offset_of(width_.position(xs.end - 1, width_.kernel - 1) + 1)};
    std::memset(padding_, work_.conv.padding_in_image(), read.size());
    return address_difference(padding_, image_) - read.begin;
  }

  // The same pixels `xs` of each line.
  void feed_lines(Range lines, Range xs) {
    // The first `longer` of the series have one pixel more than the others.
    const i64 spacing = plan_.sliding.spacing;
    const i64 series = std::min(spacing, xs.size());
    const i64 longest = ceil_div(xs.size(), series);
    const i64 longer = xs.size() - (longest - 1) * series;
    const i64 c_pitch = width_.output_pitch * output_pixel_bytes(work_.conv);
    for (i64 index = 0; index < series; ++index) {
      for (i64 i = 0; i < longest; ++i) {
        const i64 x = xs.begin + index + i * spacing;
        tables_.a[index * longest + i] = width_.position(x, 0) * width_.input_pitch;
        tables_.c[index * longest + i] = x * c_pitch;
      }
    }
    const i64 padding_line = make_padding_line(xs);

    RowBlock block{.rows = 0,
                   .dot = plan_.dot,
                   .a = image_ + work_.columns.begin,
                   .a_rows = nullptr,
                   .taps = taps_,
                   .taps_end = taps_ + pass_.layout.rows() - plan_.blocks.access.last_lines,
                   .run_depth = 0,
                   .padded = false,
                   .sliding = {.column_bytes = width_.dilation * width_.input_pitch,
                               .line_bytes = width_.input * width_.input_pitch,
                               .padding_bytes = work_.conv.padding * 0x01010101U},
                   .first_row = 0,
                   .c_rows = nullptr};
    const auto& [batch, time, height, width] = pass_.axes;
    i64 y = lines.begin % height.outputs;
    i64 t = lines.begin / height.outputs % time.outputs;
    i64 n = lines.begin / height.outputs / time.outputs;
    for (i64 line = lines.begin; line < lines.end; ++line) {
      point_taps(n * batch.input_pitch, t, y, padding_line);
      block.first_row = pass_.first_output + n * batch.output_pitch + t * time.output_pitch +
                        y * height.output_pitch;
      for (i64 index = 0; index < series; ++index) {
        block.rows = index < longer ? longest : longest - 1;
        block.a_rows = tables_.a + index * longest;
        block.c_rows = tables_.c + index * longest;
        if (series == 1 && line > lines.begin) {
          kernel_.run_again(block, work_.columns);
        } else {
          kernel_.run(block, work_.columns);
        }
      }
      ++y;
      if (y < height.outputs) continue;
      y = 0;
      ++t;
      if (t < time.outputs) continue;
      t = 0;
      ++n;
    }
  }

  void point_taps(i64 image_offset, i64 t, i64 y, i64 padding_line) const {
    Tap* tap = taps_;
    pass_.each_line(t, y, [&](i64 offset) {
      *tap++ = {offset == kOutside ? padding_line : image_offset + offset, 0, 0};
    });
  }

  const ConvWork& work_;
  const Pass& pass_;
  const PassAxis& width_;
  const ConvPlan& plan_;
  ExecuteKernel& kernel_;
  const RowTables tables_;
  Tap* const taps_;
  u8* const padding_;
  const u8* const image_;
};

}  // namespace

void feed_sliding_rows(const ConvWork& work, const ConvPlan& plan, u8* scratch,
                       ExecuteKernel& kernel) {
  SlidingRows(work, plan, scratch, kernel).feed();
}

}  // namespace briskgemm
