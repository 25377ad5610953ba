#include "fbgemm/stages.h"

#include <algorithm>
#include <utility>

#include "engine/apply_epilogue.h"
#include "engine/conv/conv.h"
#include "engine/lower_epilogue.h"
#include "fbgemm/SparseStages.h"
#include "kernel/target.h"
#include "os/per_thread.h"
#include "simd/float_environment.h"

namespace briskgemm::detail {
namespace {

// The block of bare sums that this thread has handed to a stage. FBGEMM's protocol gives a
// requantizer no way to reach A, so this is how one behind other stages finds the row sums.
class HandedBlock {
 public:
  HandedBlock(const FinishedBlock& block, int group_columns, const PackedA* a)
      : block_(block),
        group_columns_(group_columns),
        a_(a),
        outer_(std::exchange(current(), this)) {}
  ~HandedBlock() { current() = outer_; }
  HandedBlock(const HandedBlock&) = delete;
  HandedBlock& operator=(const HandedBlock&) = delete;

  // The one that `sums` belong to, or null. A stage may have copied them elsewhere. It may also be
  // working on sums of its own, which it shows by bringing their row offsets.
  static const HandedBlock* holding(const FinishedBlock& sums, const i32* row_offsets) {
    if (current() == nullptr) return nullptr;
    const FinishedBlock& handed = current()->block_;
    const i64 row = i64{sums.first_row} - handed.first_row;
    const i64 column = i64{sums.first_column} - handed.first_column;
    const bool inside = row >= 0 && row + sums.rows <= handed.rows && column >= 0 &&
                        column + sums.columns <= handed.columns;
    const bool in_place =
        address_difference(sums.results, handed.results) == (row * handed.ld + column) * 4;
    return inside && (in_place || row_offsets == nullptr) ? current() : nullptr;
  }

  // Null in a convolution, which has subtracted their term already.
  const i32* row_sums(int first_row) const {
    return a_ != nullptr ? block_.row_sums + (first_row - block_.first_row) : nullptr;
  }

  // A user's stage hides the requantizer behind it from the checks that come before the product.
  void check_fits(const char* where, const Epilogue& epilogue) const {
    if (a_ != nullptr) check_zero_point(where, epilogue, a_->zero_point);
    // That stage may cut a group into smaller ones.
    if (epilogue.granularity == Granularity::kGroup &&
        group_columns_ % epilogue.columns_per_group != 0) {
      fail(where, ": at GROUP granularity, nCol / groups is ", epilogue.columns_per_group,
           ", but the weights have groups of ", group_columns_, " columns");
    }
  }

 private:
  static const HandedBlock*& current() { return per_thread<const HandedBlock*>(); }

  const FinishedBlock& block_;
  const int group_columns_;
  const PackedA* const a_;
  const HandedBlock* const outer_;
};

void check_no_zero_points(const char* where, const Epilogue& epilogue,
                          const fbgemm::block_type_t& block) {
  if (epilogue.b_zero_points == nullptr) return;
  const i64 last = scale_index(epilogue, i64{block.col_start} + block.col_size - 1);
  for (i64 q = scale_index(epilogue, block.col_start); q <= last; ++q) {
    if (epilogue.b_zero_points[q] == 0) continue;
    fail(where, ": Bq_zero_point[", q, "] is ", epilogue.b_zero_points[q],
         ", but row_offsets is null, and these sums come from no product that could supply them");
  }
}

}  // namespace

void StageRunner::run(const void* context, const FinishedBlock& block) {
  const StageRunner& runner = *static_cast<const StageRunner*>(context);
  const LoweredStages& stages = runner.stages_;
  if (runner.a_ != nullptr && runner.a_->row_offsets != nullptr) {
    std::copy_n(block.row_sums, block.rows, runner.a_->row_offsets);
  }
  std::optional<HandedBlock> handed;
  if (stages.rest_takes_sums) handed.emplace(block, runner.group_columns_, runner.a_);
  stages.run_rest(stages.context, block.results,
                  {block.first_row, block.rows, block.first_column, block.columns}, block.ld);
}

void requantize_block(const char* where, const Epilogue& epilogue, const i32* row_offsets,
                      const i32* sums, int ld_sums, const fbgemm::block_type_t& block, void* c,
                      int ldc) {
  check_at_least(where, "block.row_start", block.row_start, 0);
  check_at_least(where, "block.row_size", block.row_size, 0);
  check_at_least(where, "block.col_start", block.col_start, 0);
  check_at_least(where, "block.col_size", block.col_size, 0);
  if (block.row_size == 0 || block.col_size == 0) return;
  check_at_least(where, "ld_in", ld_sums, block.col_size);
  check_at_least(where, "ld_out", ldc, i64{block.col_start} + block.col_size);
  check_not_null(where, "inp", sums);
  check_not_null(where, "out", c);
  check_c_zero_point(where, epilogue);

  FinishedBlock given{.first_row = block.row_start,
                      .rows = block.row_size,
                      .first_column = block.col_start,
                      .columns = block.col_size,
                      .results = const_cast<i32*>(sums),
                      .ld = ld_sums,
                      .row_sums = row_offsets};
  if (const HandedBlock* handed = HandedBlock::holding(given, row_offsets)) {
    handed->check_fits(where, epilogue);
    given.row_sums = handed->row_sums(block.row_start);
  } else if (row_offsets == nullptr) {
    check_no_zero_points(where, epilogue, block);
  }
  Epilogue own = epilogue;
  if (given.row_sums == nullptr) own.b_zero_points = nullptr;
  const DefaultFloatEnvironment environment;
  apply_epilogue({.epilogue = &own, .c = c, .ldc = ldc}, given);
}

// A stage without col_offsets may have had the zero point's term folded into its bias.
void check_zero_point(const char* where, const Epilogue& epilogue, UsedZeroPoint used) {
  if (used.name == nullptr || used.value == epilogue.a_zero_point) return;
  if (epilogue.column_offsets != nullptr) {
    fail(where, ": ", used.name, " is ", used.value, ", but the stage's Aq_zero_point is ",
         epilogue.a_zero_point);
  }
  if (epilogue.int_bias == nullptr && epilogue.float_bias == nullptr) {
    fail(where, ": ", used.name, " is ", used.value,
         ", but col_offsets is null, and there is no bias that could hold their term");
  }
}

void check_stage_values(const Epilogue& epilogue, int columns) {
  const DefaultFloatEnvironment environment;
  check_columns(epilogue, 0, columns, selected_target());
}

void check_stage_groups(const char* where, int stage_columns, int groups, int columns) {
  check_at_least(where, "groups", groups, 1);
  check_at_least(where, "nCol", stage_columns, columns);
  if (stage_columns % groups != 0) {
    fail(where, ": groups is ", groups, ", which does not divide nCol = ", stage_columns);
  }
}

void check_same_groups(const char* where, int stage_columns, int groups, int columns,
                       int weight_groups) {
  if (stage_columns == columns && groups == weight_groups) return;
  fail(where, ": at GROUP granularity, groups is ", groups, " and nCol is ", stage_columns,
       ", but the weights have ", weight_groups, " groups with ", columns, " columns in all");
}

void check_same_source(const SparseProduct& stage, const Activations& packer) {
  const bool is_plain = packer.kind == Activations::Kind::kUint8 && !packer.transposed;
  if (stage.a != packer.data || is_plain || stage.b->NumOfNonZeros() == 0) return;
  if (packer.kind == Activations::Kind::kPatches && is_pointwise(*packer.conv)) return;
  if (packer.transposed && packer.rows == 1 && packer.ld == 1) return;
  fail("DoSpmdmOnInpBuffer: A is the packer's source, but that is not a plain matrix of bytes");
}

void check_same_source(const SparseConvolution& stage, const Activations& packer) {
  if (packer.kind != Activations::Kind::kPatches || stage.a_zero_point == packer.zero_point) return;
  if (padding_zero_point("", *packer.conv, 0).name == nullptr) return;
  fail("DoSConvOnInpBuffer: A_zero_point is ", stage.a_zero_point,
       ", but PackAWithIm2Col pads with ", packer.zero_point);
}

}  // namespace briskgemm::detail
