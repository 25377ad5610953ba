// The int8 engine: loops over the cache blocks of one thread's share.
#include "gemm/execute_kernel.h"

#include <limits>
#include <optional>

#include "base/scratch.h"
#include "fbgemm/detail/arguments.h"
#include "gemm/dot_choice.h"
#include "gemm/lower_epilogue.h"
#include "gemm/narrow.h"
#include "gemm/plan.h"
#include "pack/activations.h"
#include "pack/int8_weights.h"

namespace briskgemm {
namespace {

using detail::Destination;
using detail::Int8Gemm;
using detail::kDefaultBlockRows;

// Columns whose constants are prepared at once.
constexpr i64 kStripPanels = detail::kDefaultBlockColumns / kPanelColumns;

// Some columns of one group.
struct Strip {
  i64 group;
  i64 first_panel;   // Over all groups.
  i64 first_column;  // Of C.
  i64 columns;
};

class ExecuteKernel {
 public:
  ExecuteKernel(const Int8Gemm& gemm, const Share& share)
      : gemm_(gemm),
        a_(*gemm.a),
        b_(*gemm.b),
        to_(gemm.to),
        share_(share),
        depth_(b_.shape.depth),
        target_(selected_target()),
        plan_(plan_gemm(share.rows.size(), depth_, a_.most_block_rows, to_.then != nullptr,
                        gemm.blocking)) {}

  void run() {
    const i64 panels = group_panels(b_.shape);
    i64 group = b_.shape.groups == 1 ? 0 : share_.panels.begin / panels;
    for (i64 panel = share_.panels.begin; panel < share_.panels.end;) {
      const i64 group_end = (group + 1) * panels;
      const i64 end = std::min({group_end, share_.panels.end, panel + kStripPanels});
      const i64 column = (panel - group * panels) * kPanelColumns;
      run_strip({group, panel, group * b_.shape.columns + column,
                 std::min((end - panel) * kPanelColumns, b_.shape.columns - column)});
      panel = end;
      if (end == group_end) ++group;
    }
  }

 private:
  void run_strip(const Strip& strip) {
    const bool in_place = reads_in_place(a_, depth_);
    const i64 constant_bytes = ceil_div(strip.columns, kPanelColumns) * i64{sizeof(ColumnPanel)};
    const i64 copy_bytes = in_place ? 0 : plan_.block_rows * scratch_pitch(depth_);
    const bool holds_sums = to_.c == nullptr || plan_.block_depth < depth_;
    sums_pitch_ = holds_sums ? scratch_pitch(std::min(plan_.block_columns, strip.columns) * 4) : 0;
    const Scratch scratch(constant_bytes + copy_bytes + plan_.block_rows * sums_pitch_);
    u8* const copy = scratch.get() + constant_bytes;
    sums_ = copy + copy_bytes;
    constants_ = scratch.get<ColumnPanel>();
    prepare_epilogue(strip);

    if (holds_sums) fill_rows(sums_rows_, plan_.block_rows, sums_pitch_);
    fill_rows(c_rows_, plan_.block_rows, to_.ldc * output_bytes(key_.output));
    for (i64 row = share_.rows.begin; row < share_.rows.end; row += plan_.block_rows) {
      const i64 rows = std::min(plan_.block_rows, share_.rows.end - row);
      ByteRuns block{copy, rows, depth_, scratch_pitch(depth_)};
      if (in_place) {
        block.data = static_cast<const u8*>(a_.data) + row * a_.ld + strip.group * depth_;
        block.pitch = a_.ld;
      } else {
        const Timer timer(&TimeBreakdown::packing);
        copy_activations(a_, {row, rows, strip.group, depth_, copy, row_scales_, row_terms_});
      }
      run_rows(strip, row, block, !in_place);
    }
  }

  void prepare_epilogue(const Strip& strip) {
    key_ = KernelKey{.target = target_};
    const auto prepare = [&](const Epilogue& epilogue) {
      return prepare_columns(epilogue, target_, strip.first_column, strip.columns, constants_);
    };
    ColumnFacts facts;
    if (a_.kind == Activations::Kind::kFloatPerRow) {
      // A row's zero point times a column's sum is a row term like any other.
      Epilogue per_row = to_.epilogue;
      per_row.a_zero_point = 0;
      per_row.a_scale = 1;
      per_row.b_zero_points = per_row.column_offsets;
      facts = prepare(per_row);
      key_.row_scales = true;
    } else {
      facts = prepare(to_.epilogue);
    }
    lower_epilogue(to_.epilogue, facts, to_.c, key_, args_);
    args_.a_rows = a_rows_;
    args_.panel_bytes = panel_bytes(b_.shape);
    args_.partial_row_bytes = sums_pitch_;
    args_.row_terms = row_terms_;
    args_.row_scales = row_scales_;
  }

  void find_row_terms(i64 first_row, const ByteRuns& block) {
    const bool stage_may_read = to_.then != nullptr && a_.row_sums != nullptr;
    const bool epilogue_reads = key_.row_terms && !key_.row_scales;
    if (stage_may_read || (epilogue_reads && gemm_.given_row_sums == nullptr)) {
      const Timer timer(&TimeBreakdown::packing);
      set_run(args_, depth_, false);
      simd_ops<ByteOps>(target_).sum_rows(block.data, a_rows_, block.count, args_.taps,
                                          args_.taps_end, depth_, row_terms_);
      if (stage_may_read) std::copy_n(row_terms_, block.count, a_.row_sums);
    }
    for (i64 i = 0; epilogue_reads && gemm_.given_row_sums != nullptr && i < block.count; ++i) {
      row_terms_[i] = gemm_.given_row_sums[(first_row + i) % a_.most_block_rows];
    }
  }

  void run_rows(const Strip& strip, i64 first_row, ByteRuns block, bool padded) {
    const i64 rows = block.count;
    fill_rows(a_rows_, rows, block.pitch);
    if (key_.row_terms || to_.then != nullptr) find_row_terms(first_row, block);

    std::optional<Scratch> widened;
    if (!machine_of(target_).vnni) {
      const Timer timer(&TimeBreakdown::packing);
      key_.dot = choose_dot(target_, b_.safe, plan_.block_depth / kStepDepth, [&](u8 enough) {
        return simd_ops<ByteOps>(target_).largest(block, enough);
      });
      if (widens_first(key_.dot, rows, strip.columns)) {
        const i64 pitch = scratch_pitch(2 * depth_);
        widened.emplace(rows * pitch);
        simd_ops<ByteOps>(target_).widen(block, widened->get(), pitch);
        block.data = widened->get();
        fill_rows(a_rows_, rows, pitch);
        key_.dot = Dot::kWidened;
        padded = true;
      }
    }

    for (i64 column = 0; column < strip.columns; column += plan_.block_columns) {
      const i64 columns = std::min(plan_.block_columns, strip.columns - column);
      const i64 c_column = strip.first_column + column;
      u8* results = sums_;
      if (to_.c != nullptr) {
        results =
            static_cast<u8*>(to_.c) + (first_row * to_.ldc + c_column) * output_bytes(key_.output);
      }
      run_block(block, padded, strip.first_panel, column / kPanelColumns, columns, results);
      if (to_.then != nullptr) {
        const Timer timer(&TimeBreakdown::output);
        to_.then(to_.context, results,
                 {static_cast<int>(first_row), static_cast<int>(rows), static_cast<int>(c_column),
                  static_cast<int>(columns)},
                 static_cast<int>(to_.c != nullptr ? to_.ldc : sums_pitch_ / 4));
      }
    }
  }

  // All but the last block of the depth leave their sums in scratch.
  void run_block(const ByteRuns& a, bool padded, i64 strip_panel, i64 panel, i64 columns,
                 u8* results) {
    const i64 element = key_.dot == Dot::kWidened ? 2 : 1;
    i64 k = 0;
    do {
      const i64 depth = std::min(plan_.block_depth, depth_ - k);
      const bool last = k + depth == depth_;
      KernelKey key = last ? key_ : KernelKey{.target = target_, .dot = key_.dot};
      key.partial = k > 0;
      set_run(args_, depth, padded);
      args_.run_bytes *= element;
      args_.a = a.data + k * element;
      args_.b = panel_at(b_, strip_panel + panel) + k * kPanelColumns;
      args_.columns = constants_ + panel;
      args_.partial = sums_;
      args_.c = last ? results : sums_;
      args_.c_rows = last && to_.c != nullptr ? c_rows_ : sums_rows_;
      if (depth == depth_ && suits_narrow(key, a.count, columns, depth) &&
          run_narrow(key, args_, a.count, static_cast<int>(columns), depth))
        return;
      run_tiles(key, args_, a.count, columns, plan_.tile);
      k += depth;
    } while (k < depth_);
  }

  const Int8Gemm& gemm_;
  const Activations& a_;
  const Int8Weights& b_;
  const Destination& to_;
  const Share share_;
  const i64 depth_;
  const Target target_;
  const GemmPlan plan_;

  // Left uninitialized: a small product takes less time than clearing them would.
  KernelKey key_;
  KernelArgs args_;
  ColumnPanel* constants_;
  u8* sums_;
  i64 sums_pitch_;
  i64 a_rows_[kDefaultBlockRows], c_rows_[kDefaultBlockRows], sums_rows_[kDefaultBlockRows];
  i32 row_terms_[kDefaultBlockRows];
  float row_scales_[kDefaultBlockRows];
};

}  // namespace

void execute_int8_gemm(const Int8Gemm& gemm, int thread_id, int num_threads) {
  const Int8Shape& shape = gemm.b->shape;
  const float row_cost = reads_in_place(*gemm.a, shape.depth) ? 0.5F : 1.5F;
  const Share share = partition({gemm.a->rows, shape.groups * group_panels(shape), row_cost},
                                thread_id, num_threads);
  if (!share.empty()) ExecuteKernel(gemm, share).run();
}

void check_destination(const char* where, const Destination& to, i64 rows, i64 columns) {
  check_between(where, "ldc", to.ldc, rows > 0 ? columns : 0, std::numeric_limits<int>::max());
  if (rows > 0 && columns > 0 && to.then == nullptr && to.c == nullptr) {
    fail(where, ": the output C is null, or C_buffer where DoNothing leaves the sums there");
  }
  check_epilogue(where, to.epilogue);
}

void detail::run_int8_gemm(const Int8Gemm& gemm, int thread_id, int num_threads) {
  constexpr const char* kWhere = "fbgemmPacked";
  const Activations& a = *gemm.a;
  const Int8Shape& b = gemm.b->shape;
  check_thread(kWhere, thread_id, num_threads);
  if (a.groups != b.groups) {
    fail<std::runtime_error>(kWhere, ": A has ", a.groups, " groups, but B has ", b.groups);
  }
  if (a.columns != b.depth * b.groups) {
    fail(kWhere, ": K is ", a.columns, " in A, but ", b.depth * b.groups, " in B");
  }
  check_destination(kWhere, gemm.to, a.rows, i64{b.groups} * b.columns);
  check_blocking(kWhere, gemm.blocking);
  execute_int8_gemm(gemm, thread_id, num_threads);
}

}  // namespace briskgemm
