// The int8 engine: loops over the cache blocks of one thread's share.
#include "engine/execute_kernel.h"

#include <limits>
#include <optional>

#include "engine/dot_choice.h"
#include "engine/lower_epilogue.h"
#include "engine/narrow.h"
#include "engine/plan.h"
#include "fbgemm/detail/arguments.h"
#include "os/scratch.h"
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

// A small product spends much of its time here, so there is a build, kOneBlock, without the loops.
template <bool kOneBlock>
class ExecuteKernel {
 public:
  ExecuteKernel(const Int8Gemm& gemm, const Share& share)
      : gemm_(gemm),
        a_(*gemm.a),
        b_(*gemm.b),
        to_(gemm.to),
        rows_(share.rows),
        depth_(b_.shape.depth),
        target_(selected_target()),
        plan_(kOneBlock ? GemmPlan{rows_.size(), depth_, 0, {}}
                        : plan_gemm(rows_.size(), depth_, a_.most_block_rows, has_stage(),
                                    gemm.blocking)) {}

  [[gnu::flatten]] void run(Range panels) {
    const i64 per_group = group_panels(b_.shape);
    for (i64 group = kOneBlock ? 0 : panels.begin / per_group; panels.size() > 0; ++group) {
      const i64 first = group * per_group, end = std::min(first + per_group, panels.end);
      each_block({panels.begin, end}, kStripPanels, [&](Range strip) {
        const i64 column = (strip.begin - first) * kPanelColumns;
        run_strip({group, strip.begin, group * b_.shape.columns + column,
                   std::min(strip.size() * kPanelColumns, b_.shape.columns - column)});
      });
      if (kOneBlock) break;
      panels.begin = end;
    }
  }

 private:
  // An empty range is one empty block.
  template <class Visit>
  static void each_block(Range range, i64 size, Visit visit) {
    if (kOneBlock) return visit(range);
    do {
      visit(Range{range.begin, std::min(range.begin + size, range.end)});
    } while ((range.begin += size) < range.end);
  }

  bool has_stage() const { return !kOneBlock && to_.then != nullptr; }
  bool writes_c() const { return kOneBlock || to_.c != nullptr; }

  void run_strip(const Strip& strip) {
    const bool in_place = reads_in_place(a_, depth_);
    const i64 constant_bytes = ceil_div(strip.columns, kPanelColumns) * i64{sizeof(ColumnPanel)};
    const i64 copy_bytes = in_place ? 0 : plan_.block_rows * scratch_pitch(depth_);
    const bool holds_sums = !kOneBlock && (!writes_c() || plan_.block_depth < depth_);
    sums_pitch_ = holds_sums ? scratch_pitch(std::min(plan_.block_columns, strip.columns) * 4) : 0;
    const Scratch scratch(constant_bytes + copy_bytes + plan_.block_rows * sums_pitch_);
    u8* const copy = scratch.get() + constant_bytes;
    sums_ = copy + copy_bytes;
    constants_ = scratch.get<ColumnPanel>();
    prepare_epilogue(strip);

    if (holds_sums) fill_rows(sums_rows_, plan_.block_rows, sums_pitch_);
    fill_rows(c_rows_, plan_.block_rows, to_.ldc * output_bytes(to_.epilogue.output));
    each_block(rows_, plan_.block_rows, [&](Range rows) {
      ByteRuns block{copy, rows.size(), depth_, a_.ld};
      if (in_place) {
        block.data = static_cast<const u8*>(a_.data) + rows.begin * a_.ld + strip.group * depth_;
      } else {
        const Timer timer(&TimeBreakdown::packing);
        copy_activations(
            a_, {rows.begin, rows.size(), strip.group, depth_, copy, row_scales_, row_terms_});
        block.pitch = scratch_pitch(depth_);
      }
      run_rows(strip, rows.begin, block, !in_place);
    });
  }

  void prepare_epilogue(const Strip& strip) {
    const bool per_row = a_.kind == Activations::Kind::kFloatPerRow;
    const auto prepare = [&](const Epilogue& epilogue) {
      return prepare_columns(epilogue, target_, strip.first_column, strip.columns, constants_);
    };
    const auto with_row_zero_points = [](Epilogue epilogue) {
      // A row's zero point times a column's sum is a row term like any other.
      epilogue.a_zero_point = 0;
      epilogue.a_scale = 1;
      epilogue.b_zero_points = epilogue.column_offsets;
      return epilogue;
    };
    const ColumnFacts facts =
        per_row ? prepare(with_row_zero_points(to_.epilogue)) : prepare(to_.epilogue);
    key_ = KernelKey{.target = target_, .row_scales = per_row} |
           lower_epilogue(to_.epilogue, facts, to_.c, args_);
    args_.a_rows = a_rows_;
    args_.panel_bytes = panel_bytes(b_.shape);
    args_.partial_row_bytes = sums_pitch_;
    args_.row_terms = row_terms_;
    args_.row_scales = row_scales_;
  }

  void find_row_terms(i64 first_row, const ByteRuns& block) {
    const bool stage_may_read = has_stage() && a_.row_sums != nullptr;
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
    if (key_.row_terms || has_stage()) find_row_terms(first_row, block);

    Dot dot = Dot::kVnni;
    std::optional<Scratch> widened;
    if (!machine_of(target_).vnni) {
      const Timer timer(&TimeBreakdown::packing);
      dot = choose_dot(target_, b_.safe, plan_.block_depth / kStepDepth, [&](u8 enough) {
        return simd_ops<ByteOps>(target_).largest(block, enough);
      });
      if (widens_first(dot, rows, strip.columns)) {
        const i64 pitch = scratch_pitch(2 * depth_);
        widened.emplace(rows * pitch);
        simd_ops<ByteOps>(target_).widen(block, widened->get(), pitch);
        block.data = widened->get();
        fill_rows(a_rows_, rows, pitch);
        dot = Dot::kWidened;
        padded = true;
      }
    }

    each_block({0, strip.columns}, plan_.block_columns, [&](Range columns) {
      const i64 c_column = strip.first_column + columns.begin;
      u8* results = sums_;
      if (writes_c()) {
        results = static_cast<u8*>(to_.c) +
                  (first_row * to_.ldc + c_column) * output_bytes(to_.epilogue.output);
      }
      run_block(block, dot, padded, strip.first_panel, columns, results);
      if (!has_stage()) return;
      const Timer timer(&TimeBreakdown::output);
      to_.then(to_.context, results,
               {static_cast<int>(first_row), static_cast<int>(rows), static_cast<int>(c_column),
                static_cast<int>(columns.size())},
               static_cast<int>(writes_c() ? to_.ldc : sums_pitch_ / 4));
    });
  }

  // All but the last block of the depth leave their sums in scratch.
  void run_block(const ByteRuns& a, Dot dot, bool padded, i64 strip_panel, Range columns,
                 u8* results) {
    const i64 element = dot == Dot::kWidened ? 2 : 1, panel = columns.begin / kPanelColumns;
    each_block({0, depth_}, plan_.block_depth, [&](Range depth) {
      const bool last = kOneBlock || depth.end == depth_;
      const KernelKey key = (last ? key_ : KernelKey{.target = target_}) |
                            KernelKey{.dot = dot, .partial = depth.begin > 0};
      set_run(args_, depth.size(), padded);
      args_.run_bytes *= element;
      args_.a = a.data + depth.begin * element;
      args_.b = panel_at(b_, strip_panel + panel) + depth.begin * kPanelColumns;
      args_.columns = constants_ + panel;
      args_.partial = sums_;
      args_.c = last ? results : sums_;
      args_.c_rows = last && writes_c() ? c_rows_ : sums_rows_;
      const int narrow =
          depth.size() == depth_ ? narrow_columns(key, a.count, columns.size(), depth_) : 0;
      if (columns.size() > narrow)
        run_tiles(key, args_, a.count, columns.size() - narrow, plan_.tile);
      if (narrow > 0) run_narrow(key, args_, a.count, narrow, depth_);
    });
  }

  const Int8Gemm& gemm_;
  const Activations& a_;
  const Int8Weights& b_;
  const Destination& to_;
  const Range rows_;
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
  if (share.empty()) return;
  const bool one_block = shape.groups == 1 && gemm.to.then == nullptr && gemm.blocking == nullptr &&
                         share.rows.size() <= kFewestBlockRows &&
                         shape.depth <= detail::kDefaultBlockDepth &&
                         share.panels.size() <= kStripPanels;
  one_block ? ExecuteKernel<true>(gemm, share).run(share.panels)
            : ExecuteKernel<false>(gemm, share).run(share.panels);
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
