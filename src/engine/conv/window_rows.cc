#include <algorithm>

#include "engine/conv/sources.h"
#include "engine/conv/window.h"

namespace briskgemm {
namespace {

// The offsets of a box's pixels in the window and in C, line by line.
struct PixelTable {
  i64* a;
  i64* c;
};

class WindowRows {
 public:
  WindowRows(const ConvWork& work, const ConvPlan& plan, u8* scratch, ExecuteKernel& kernel)
      : work_(work),
        pass_(work.pass),
        plan_(plan),
        box_(plan.windows.box),
        kernel_(kernel),
        own_scratch_(scratch + plan.blocks.scratch.a),
        taps_(reinterpret_cast<Tap*>(own_scratch_)),
        window_(work.conv, pass_, plan.windows.layout, plan.blocks.access.target,
                own_scratch_ + plan.windows.window_offset) {
    const RowTables tables(plan.blocks.scratch, scratch);
    auto* const more = reinterpret_cast<i64*>(own_scratch_ + plan.windows.last_tables_offset);
    whole_ = {tables.a, tables.c};
    last_ = {more, more + plan.blocks.block_rows};
    fill_table(whole_, box_[kWidth]);
    const i64 width = pass_.axes[kWidth].outputs;
    if (box_[kWidth] < width) fill_table(last_, width % box_[kWidth]);
    fill_taps(pass_, plan.windows.layout, taps_);
  }

  void feed() {
    const i64 width = pass_.axes[kWidth].outputs;
    const i64 end_line = ceil_div(work_.pixels.end, width);
    for (i64 line = work_.pixels.begin / width; line < end_line;) {
      Box first{};
      Box size{};
      const i64 lines = next_band(line, end_line - line, first, size);
      for (i64 x = 0; x < width; x += box_[kWidth]) {
        first[kWidth] = x;
        size[kWidth] = std::min(box_[kWidth], width - x);
        // A share may start and end in the middle of a line.
        const auto rows_before = [&](i64 pixel, i64 in_line) {
          return (in_line - line) * size[kWidth] +
                 std::clamp<i64>(pixel - in_line * width - x, 0, size[kWidth]);
        };
        const Range rows{rows_before(work_.pixels.begin, line),
                         rows_before(work_.pixels.end, line + lines - 1)};
        if (rows.size() > 0) feed_box(first, size, rows);
      }
      line += lines;
    }
  }

 private:
  void fill_table(PixelTable table, i64 width) const {
    const auto& slots = plan_.windows.layout.axes;
    const i64 pixel_bytes = output_pixel_bytes(work_.conv);
    const auto offsets = [&](int axis, i64 index) {
      return std::array{index * slots[axis].output_pitch,
                        index * pass_.axes[axis].output_pitch * pixel_bytes};
    };
    const auto [a_step, c_step] = offsets(kWidth, 1);
    for (i64 n = 0; n < box_[kBatch]; ++n) {
      for (i64 t = 0; t < box_[kTime]; ++t) {
        for (i64 y = 0; y < box_[kHeight]; ++y) {
          const i64 a = offsets(kBatch, n)[0] + offsets(kTime, t)[0] + offsets(kHeight, y)[0];
          const i64 c = offsets(kBatch, n)[1] + offsets(kTime, t)[1] + offsets(kHeight, y)[1];
          for (i64 x = 0; x < width; ++x) {
            *table.a++ = a + x * a_step;
            *table.c++ = c + x * c_step;
          }
        }
      }
    }
  }

  // Sets the box of up to `most` output lines that starts at `line`, but for its width. Returns how
  // many lines it holds.
  i64 next_band(i64 line, i64 most, Box& first, Box& size) const {
    i64 lines = 1;
    bool whole = true;  // Whether the later axes are.
    for (int axis = kHeight; axis >= kBatch; --axis) {
      const i64 outputs = pass_.axes[axis].outputs;
      if (outputs == 1) {
        size[axis] = 1;  // Most layers have such axes, and a small call notices their divisions.
        continue;
      }
      first[axis] = line % outputs;
      size[axis] = whole ? std::min({box_[axis], outputs - first[axis], ceil_div(most, lines)}) : 1;
      whole = whole && size[axis] == outputs;
      lines *= size[axis];
      line /= outputs;
    }
    return std::min(lines, most);
  }

  // Runs the `pixels` of a box with each line as one row. The first and the last may be shorter.
  void feed_lines(RowBlock block, const PixelTable& table, i64 width, Range pixels) {
    constexpr int kMostLines = 48;
    i64 a_rows[kMostLines];
    i64 c_rows[kMostLines];
    block.a_rows = a_rows;
    block.c_rows = c_rows;
    for (i64 pixel = pixels.begin; pixel < pixels.end;) {
      const i64 left = pixels.end - pixel;
      const i64 length = std::min(width - pixel % width, left);
      block.rows = length == width ? std::min<i64>(left / width, kMostLines) : 1;
      for (i64 row = 0; row < block.rows; ++row, pixel += length) {
        a_rows[row] = table.a[pixel];
        c_rows[row] = table.c[pixel];
      }
      kernel_.run(block, {0, length * work_.columns.size()});
    }
  }

  // Loads a window for one strip of channels after another.
  void feed_box(const Box& first, const Box& size, Range rows) {
    const PassLayout& layout = pass_.layout;
    const PixelTable& table = size[kWidth] == box_[kWidth] ? whole_ : last_;
    const bool has_runs = !layout.own_lanes && !layout.is_empty();
    RowBlock block{.rows = rows.size(),
                   .dot = plan_.dot,
                   .a = nullptr,
                   .a_rows = table.a + rows.begin,
                   .taps = taps_,
                   .taps_end = taps_ + tap_count(layout),
                   .run_depth = has_runs ? layout.run_bytes() : 0,
                   .padded = !plan_.windows.layout.in_place,
                   .has_margin = !plan_.windows.layout.in_place,  // The tables come before it.
                   .group_bytes = layout.group_bytes() * traits(plan_.dot).a_element_bytes,
                   .first_row = pass_.first_output,
                   .c_rows = table.c + rows.begin};
    for (int axis = 0; axis < kAxes; ++axis) {
      block.first_row += first[axis] * pass_.axes[axis].output_pitch;
    }
    if (plan_.rows_are_lines) {
      block.a = window_.load(first, size, {work_.columns, work_.columns});
      return feed_lines(block, table, size[kWidth], rows);
    }
    if (work_.conv.shape.groups == 1) {
      block.a = window_.load(first, size, {work_.columns, {0, layout.channels}});
      return kernel_.run(block, work_.columns);
    }
    const i64 outputs = work_.conv.shape.out_channels / work_.conv.shape.groups;
    for (i64 column = work_.columns.begin; column < work_.columns.end;) {
      // Without own lanes a window holds whole groups, though a share may start within one.
      const i64 start = layout.own_lanes ? column : column - column % outputs;
      const Range columns{column, std::min(start + plan_.windows.columns, work_.columns.end)};
      const Range channels{columns.begin / outputs * layout.channels,
                           ceil_div(columns.end, outputs) * layout.channels};
      block.a = window_.load(first, size, {columns, channels});
      kernel_.run(block, columns);
      column = columns.end;
    }
  }

  const ConvWork& work_;
  const Pass& pass_;
  const ConvPlan& plan_;
  const Box& box_;
  ExecuteKernel& kernel_;
  u8* const own_scratch_;
  Tap* const taps_;
  Window window_;
  PixelTable whole_;
  PixelTable last_;  // For the last box of a line, if it is narrower.
};

}  // namespace

void feed_window_rows(const ConvWork& work, const ConvPlan& plan, u8* scratch,
                      ExecuteKernel& kernel) {
  WindowRows(work, plan, scratch, kernel).feed();
}

}  // namespace briskgemm
