// Runs the GEMM kernels over taps: a row is an output pixel, and its offset points into a window.
#include "engine/conv/execute_pass.h"

#include <cstring>

#include "briskgemm/detail/int8_gemm.h"
#include "engine/conv/plan.h"
#include "engine/conv/slide.h"
#include "engine/lower_epilogue.h"
#include "engine/tiling.h"
#include "os/scratch.h"

namespace briskgemm {
namespace {

using detail::Int8Conv;

// Panels whose constants are prepared at once, and whose sums may wait for an unfused stage.
constexpr i64 kMostPanels = detail::kDefaultBlockColumns / kPanelColumns, kMostHeldPanels = 16;

// The taps that a pass leaves out would read padding, which gives each column a constant.
void add_missing_taps(const Int8Conv& conv, const Pass& pass, Range columns, ColumnPanel* panels) {
  const PassLayout& layout = pass.layout;
  const u32 missing = conv.shape.depth() - layout.rows() * layout.columns() * layout.channels;
  if (missing == 0) return;
  const auto add = [&](u32 factor, const void* sums) {
    for (i64 j = 0; j < columns.size(); j += kPanelColumns) {
      u32 terms[kPanelColumns] = {};
      std::memcpy(terms, static_cast<const u8*>(sums) + (columns.begin + j) * sizeof(u32),
                  std::min<i64>(kPanelColumns, columns.size() - j) * sizeof(u32));
      i32* const start = panels[j / kPanelColumns].start;
      for (int i = 0; i < kPanelColumns; ++i)
        start[i] = static_cast<i32>(start[i] + factor * terms[i]);
    }
  };
  if (conv.shape.transposed) add(conv.padding, pass.weights->missing_sums);
  for (int tap = 0; tap < pass.stored_taps[0] * pass.stored_taps[1] * pass.stored_taps[2]; ++tap) {
    if (!pass.has_tap(tap))
      add(conv.padding, &pass.weights->tap_sums[i64{tap} * conv.shape.out_channels]);
  }
  for (i64 j = 0; conv.to.epilogue.b_zero_points != nullptr && j < columns.size(); ++j) {
    ColumnPanel& panel = panels[j / kPanelColumns];
    i32& start = panel.start[j % kPanelColumns];
    start = static_cast<i32>(start - conv.padding * missing * panel.factor[j % kPanelColumns]);
  }
}

ColumnFacts prepare_panels(const Int8Conv& conv, const Pass& pass, Target target, Range panels,
                           ColumnPanel* to) {
  const Int8Shape& matrix = pass.weights->matrix.shape;
  ColumnFacts facts;
  for (i64 panel = panels.begin, end = 0; panel < panels.end; panel = end) {
    // Groups of whole panels have no gaps between them.
    end = matrix.columns % kPanelColumns == 0
              ? panels.end
              : std::min(panels.end, round_up(panel + 1, group_panels(matrix)));
    const Range columns{first_column(matrix, panel), first_column(matrix, end)};
    ColumnPanel* const constants = to + (panel - panels.begin);
    const ColumnFacts part =
        prepare_columns(conv.to.epilogue, target, columns.begin, columns.size(), constants);
    facts = {facts.any_factor || part.any_factor, facts.may_overflow || part.may_overflow};
    add_missing_taps(conv, pass, columns, constants);
  }
  return facts;
}

// The offsets of a box's pixels, line by line.
struct PixelTable {
  i64* a;
  i64* c;
};

class ExecutePass {
 public:
  ExecutePass(const Int8Conv& conv, const Pass& pass, const Share& share, KernelKey key,
              const KernelArgs& args)
      : conv_(conv),
        to_(conv.to),
        pass_(pass),
        layout_(pass.layout),
        matrix_(pass.weights->matrix),
        share_(share),
        group_panels_(group_panels(matrix_.shape)),

        constants_(args.columns),
        key_(key),
        args_(args),
        plan_(plan_conv(conv, pass, key, share)),
        window_(conv, pass, key_.target, plan_.dot, plan_.box, plan_.columns, plan_.channels),
        c_pitch_(to_.ldc * output_bytes(to_.epilogue.output)) {}

  void run() {
    const i64 width = pass_.axes[kWidth].outputs, last_width = width % plan_.box[kWidth];
    const i64 pixels = plan_.box[0] * plan_.box[1] * plan_.box[2] * plan_.box[3];
    const Scratch window(window_.scratch_bytes()), taps(window_.tap_count() * i64{sizeof(Tap)});
    const Scratch tables(5 * pixels * i64{sizeof(i64)}), row_sums(pixels * i64{sizeof(i32)});
    sums_pitch_ = to_.c == nullptr ? share_.panels.size() * kPanelStepBytes : 0;
    const Scratch sums(pixels * sums_pitch_);
    window_.use_scratch(window.get());
    window_.fill_taps(taps.get<Tap>());
    const auto table = [&](int index) { return tables.get<i64>() + index * pixels; };
    const PixelTable whole{table(0), table(1)}, last{table(2), table(3)};
    fill_table(whole, plan_.box[kWidth]);
    fill_table(last, last_width);
    sums_ = sums.get(), sums_rows_ = table(4), row_sums_ = row_sums.get<i32>();
    if (to_.c == nullptr) fill_rows(sums_rows_, pixels, sums_pitch_);

    key_.dot = plan_.dot;
    if (layout_.own_lanes)
      key_.reading = key_.row_terms ? Reading::kOwnLaneSummed : Reading::kOwnLane;
    set_run(args_, i64{layout_.run_taps} * layout_.channels, !window_.in_place());
    args_.run_bytes *= window_.element_bytes();
    args_.taps = taps.get<Tap>();
    args_.taps_end = args_.taps + window_.tap_count();

    args_.row_terms = row_sums_;

    const Range mine = share_.rows;
    const i64 end_line = ceil_div(mine.end, width);
    for (i64 line = mine.begin / width, lines = 0; line < end_line; line += lines) {
      Box first{}, size{};
      lines = next_band(line, end_line - line, first, size);
      for (i64 x = 0; x < width; x += plan_.box[kWidth]) {
        first[kWidth] = x;
        size[kWidth] = std::min(plan_.box[kWidth], width - x);
        // A share may start and end in the middle of a line.
        const auto before = [&](i64 pixel, i64 in_line) {
          return (in_line - line) * size[kWidth] +
                 std::clamp<i64>(pixel - in_line * width - x, 0, size[kWidth]);
        };
        const Range rows{before(mine.begin, line), before(mine.end, line + lines - 1)};
        if (rows.size() > 0) run_box(first, size, size[kWidth] == last_width ? last : whole, rows);
      }
    }
  }

 private:
  i64 column_of(i64 panel) const { return first_column(matrix_.shape, panel); }

  void point_to(i64 panel) {
    args_.b = panel_at(matrix_, panel);
    args_.columns = constants_ + (panel - share_.panels.begin);
  }

  void fill_table(const PixelTable& table, i64 width) const {
    const Box& box = plan_.box;
    const i64 a_step = window_.output_pitch(kWidth),
              c_step = pass_.axes[kWidth].output_pitch * c_pitch_;
    for (i64 line = 0, at = 0; width > 0 && line < box[0] * box[1] * box[2]; ++line, at += width) {
      const i64 place[] = {line / box[2] / box[1], line / box[2] % box[1], line % box[2]};
      i64 a = 0, c = 0;
      for (int d = 0; d < kWidth; ++d) {
        a += place[d] * window_.output_pitch(d);
        c += place[d] * pass_.axes[d].output_pitch * c_pitch_;
      }
      for (i64 x = 0; x < width; ++x)
        table.a[at + x] = a + x * a_step, table.c[at + x] = c + x * c_step;
    }
  }

  // The box of up to `most` output lines that starts at `line`. Returns how many it holds.
  i64 next_band(i64 line, i64 most, Box& first, Box& size) const {
    i64 lines = 1;
    bool whole = true;
    for (int d = kWidth - 1; d >= 0; --d) {
      const i64 outputs = pass_.axes[d].outputs;
      first[d] = line % outputs;
      size[d] = whole ? std::min({plan_.box[d], outputs - first[d], ceil_div(most, lines)}) : 1;
      whole = whole && size[d] == outputs;
      lines *= size[d];
      line /= outputs;
    }
    return std::min(lines, most);
  }

  void run_box(const Box& first, const Box& size, const PixelTable& table, Range rows) {
    i64 pixel = pass_.first_output;
    for (int d = 0; d < kAxes; ++d) pixel += first[d] * pass_.axes[d].output_pitch;
    const i64 outputs = conv_.shape.out_channels / conv_.shape.groups;
    const i64 strip_panels = layout_.own_lanes ? ceil_div(plan_.columns, kPanelColumns)
                                               : plan_.columns / outputs * group_panels_;
    args_.a_rows = table.a + rows.begin;
    args_.c_rows = to_.c != nullptr ? table.c + rows.begin : sums_rows_;
    for (i64 panel = share_.panels.begin, end = 0; panel < share_.panels.end; panel = end) {
      const i64 start = layout_.own_lanes ? panel : panel - panel % group_panels_;
      end = std::min(start + strip_panels, share_.panels.end);
      const Range columns{column_of(panel), column_of(end)};
      const Range groups{columns.begin / outputs, ceil_div(columns.end, outputs)};
      const u8* a = window_.load(
          first, size, {columns, {groups.begin * layout_.channels, groups.end * layout_.channels}});
      u8* c = sums_;
      if (to_.c != nullptr) {
        c = static_cast<u8*>(to_.c) + pixel * c_pitch_ + columns.begin * output_bytes(key_.output);
      }
      point_to(panel);
      args_.c = c;
      args_.a = a;
      if (layout_.own_lanes) {
        run_tiles(key_, args_, rows.size(), columns.size());
      } else {
        run_groups({panel, end}, rows.size());
      }
      if (to_.then != nullptr) hand_over(c, pixel, table.c + rows.begin, rows.size(), columns);
    }
  }

  void run_groups(Range panels, i64 rows) {
    const i64 outputs = matrix_.shape.columns,
              group_bytes = layout_.channels * window_.element_bytes();
    const u8* const a = args_.a;
    u8* const c = args_.c;
    const bool whole = panels.begin % group_panels_ == 0 && panels.end % group_panels_ == 0;
    if (whole && panels.size() > group_panels_ && !key_.row_terms &&
        outputs <= tile_columns(key_, rows)) {
      args_.a_block_bytes = group_bytes;
      return plan_launch(key_, rows, panels.size() / group_panels_, static_cast<int>(outputs))
          .run(args_);
    }
    for (i64 panel = panels.begin, end = 0, group = 0; panel < panels.end; panel = end, ++group) {
      end = std::min(panels.end, (panel / group_panels_ + 1) * group_panels_);
      args_.a = a != nullptr ? a + group * group_bytes : nullptr;
      point_to(panel);
      args_.c = c + (column_of(panel) - column_of(panels.begin)) * output_bytes(key_.output);
      if (key_.row_terms) {
        const Timer timer(&TimeBreakdown::packing);
        simd_ops<ByteOps>(key_.target)
            .sum_rows(args_.a, args_.a_rows, rows, args_.taps, args_.taps_end,
                      i64{layout_.run_taps} * layout_.channels, row_sums_);
      }
      run_tiles(key_, args_, rows, column_of(end) - column_of(panel));
    }
  }

  // A stage takes consecutive pixels of one group at a time.
  void hand_over(u8* results, i64 pixel, const i64* c_rows, i64 rows, Range columns) const {
    const Timer timer(&TimeBreakdown::output);
    const i64 outputs = conv_.shape.out_channels / conv_.shape.groups;
    const i64 element = output_bytes(key_.output);
    for (i64 row = 0, end = 0; row < rows; row = end) {
      for (end = row + 1; end < rows && c_rows[end] == c_rows[end - 1] + c_pitch_;) ++end;
      for (i64 column = columns.begin, next = 0; column < columns.end; column = next) {
        next = std::min(columns.end, (column / outputs + 1) * outputs);
        to_.then(to_.context, results + args_.c_rows[row] + (column - columns.begin) * element,
                 {static_cast<int>(pixel + c_rows[row] / c_pitch_), static_cast<int>(end - row),
                  static_cast<int>(column), static_cast<int>(next - column)},
                 static_cast<int>(to_.c != nullptr ? to_.ldc : sums_pitch_ / element));
      }
    }
  }

  const Int8Conv& conv_;
  const detail::Destination& to_;
  const Pass& pass_;
  const PassLayout& layout_;
  const Int8Weights& matrix_;
  const Share share_;
  const i64 group_panels_;

  const ColumnPanel* const constants_;
  KernelKey key_;
  KernelArgs args_;
  const ConvPlan plan_;
  Window window_;
  const i64 c_pitch_;
  u8* sums_ = nullptr;
  i64* sums_rows_ = nullptr;
  i64 sums_pitch_ = 0;
  i32* row_sums_ = nullptr;
};

void execute_share(const Int8Conv& conv, const Pass& pass, const Share& share) {
  const Int8Weights& matrix = pass.weights->matrix;
  const Scratch constants(share.panels.size() * i64{sizeof(ColumnPanel)});
  KernelKey key{.target = selected_target()};
  KernelArgs args{};
  const ColumnFacts facts =
      prepare_panels(conv, pass, key.target, share.panels, constants.get<ColumnPanel>());
  key = key | lower_epilogue(conv.to.epilogue, facts, conv.to.c, args);
  key.dot = choose_conv_dot(conv, pass, key.target, share.rows);
  args.b = panel_at(matrix, share.panels.begin);
  args.panel_bytes = panel_bytes(matrix.shape);
  args.columns = constants.get<ColumnPanel>();

  const Range columns{first_column(matrix.shape, share.panels.begin),
                      first_column(matrix.shape, share.panels.end)};
  if (can_slide(conv, pass, key) && slide(conv, pass, share.rows, columns, key, args)) return;
  ExecutePass(conv, pass, share, key, args).run();
}

}  // namespace

void execute_pass(const Int8Conv& conv, const Pass& pass, int thread_id, int num_threads) {
  const Int8Shape& matrix = pass.weights->matrix.shape;
  // Groups gain nothing from a cut between columns, and their tiles get narrow.
  const float row_cost = conv.shape.groups > 1 ? 4.0F : 0.5F;
  const Share share = partition({pass.pixels(), matrix.groups * group_panels(matrix), row_cost},
                                thread_id, num_threads);
  if (share.empty()) return;
  const i64 most = conv.to.c != nullptr ? kMostPanels : kMostHeldPanels;
  for (i64 panel = share.panels.begin; panel < share.panels.end; panel += most) {
    execute_share(conv, pass, {share.rows, {panel, std::min(panel + most, share.panels.end)}});
  }
}

}  // namespace briskgemm
