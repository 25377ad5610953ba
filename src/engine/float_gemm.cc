// The float engine. Each output is one fma chain, which passes through memory between row blocks
// of B without changing a bit.
#include "briskgemm/detail/float_gemm.h"

#include "base/partition.h"
#include "engine/lower_epilogue.h"
#include "engine/tiling.h"
#include "os/cache_sizes.h"
#include "os/scratch.h"
#include "pack/activations.h"
#include "simd/transpose.h"

namespace briskgemm::detail {
namespace {

constexpr i64 kFloat = sizeof(float);
constexpr i64 kMostBlockRows = 192;
// Bounds the transposed copy of A, whatever the weights' brow.
constexpr i64 kMostBlockDepth = 1024;
// Whole numbers of every tile's width.
constexpr i64 kBlockColumns = 4608, kHeldColumns = 384;

Dot dot_for(FloatFormat format) {
  if (format == FloatFormat::kFloat32) return Dot::kFloat32;
  return format == FloatFormat::kFloat16 ? Dot::kFloat16 : Dot::kBfloat16;
}

class ExecuteFloatKernel {
 public:
  explicit ExecuteFloatKernel(const FloatGemm& gemm)
      : gemm_(gemm),
        b_(gemm.b),
        plain_{.target = selected_target(),
               .dot = dot_for(b_.format),
               .wide_panels = b_.panel_columns > kPanelColumns,
               .output = Output::kFloat},
        finishing_(plain_) {
    if (gemm.epilogue != nullptr) {
      Epilogue epilogue = *gemm.epilogue;
      epilogue.output = Output::kFloat;
      finishing_ = plain_ | lower_activation(epilogue, gemm.c, args_);
      bias_ = epilogue.float_bias;
      // Unfinished sums must not overwrite a residual that lies in C.
      holds_sums_ =
          epilogue.residual == gemm.c && b_.depth > std::min<i64>(b_.block_depth, kMostBlockDepth);
    }
    args_.a_rows = a_rows_;
  }

  void run(Range rows, Range columns) {
    const i64 depth = std::min({i64{b_.depth}, i64{b_.block_depth}, kMostBlockDepth});
    const i64 most_rows = rows.size() <= kMostTileRows
                              ? kMostTileRows
                              : cache_sizes().l2_bytes / 3 / (depth * kFloat + 1);
    const i64 block_rows = even_block(rows.size(), std::clamp<i64>(most_rows, 8, kMostBlockRows));
    const i64 block_columns = std::min(holds_sums_ ? kHeldColumns : kBlockColumns, columns.size());

    const i64 bias_bytes =
        bias_ ? ceil_div(block_columns, kPanelColumns) * i64{sizeof(ColumnPanel)} : 0;
    a_pitch_ = gemm_.a_transposed ? scratch_pitch(depth * kFloat) : b_.depth * kFloat;
    const i64 copy_bytes = gemm_.a_transposed ? block_rows * a_pitch_ : 0;
    const i64 sums_pitch = (holds_sums_ ? kHeldColumns : b_.columns) * kFloat;
    const Scratch scratch(bias_bytes + copy_bytes + (holds_sums_ ? block_rows * sums_pitch : 0));
    constants_ = scratch.get<ColumnPanel>();
    a_copy_ = scratch.get() + bias_bytes;
    held_sums_ = a_copy_ + copy_bytes;
    fill_rows(a_rows_, block_rows, a_pitch_);
    fill_rows(c_rows_, block_rows, b_.columns * kFloat);
    if (holds_sums_) fill_rows(sums_rows_, block_rows, sums_pitch);
    args_.partial_row_bytes = sums_pitch;

    for (i64 column = columns.begin; column < columns.end; column += block_columns) {
      const Range strip{column, std::min(column + block_columns, columns.end)};
      if (bias_ != nullptr) prepare_bias(strip);
      for (i64 row = rows.begin; row < rows.end; row += block_rows) {
        run_block({row, std::min(row + block_rows, rows.end)}, strip);
      }
    }
  }

 private:
  // The bias is the chain's first value; its bits pass through the integer path unchanged.
  void prepare_bias(Range columns) const {
    prepare_columns({.int_bias = reinterpret_cast<const i32*>(bias_)}, plain_.target, columns.begin,
                    columns.size(), constants_);
  }

  void run_block(Range rows, Range columns) {
    u8* const c = reinterpret_cast<u8*>(gemm_.c + rows.begin * b_.columns + columns.begin);
    u8* const sums = holds_sums_ ? held_sums_ : c;
    const i64 step_bytes = i64{b_.panel_columns} * weight_bytes(plain_.dot);
    const i64 first_panel = columns.begin >> std::countr_zero<u32>(b_.panel_columns);
    i64 k = 0, block_start = 0;
    do {
      if (k == block_start + b_.block_depth) block_start = k;
      const i64 block_end = std::min<i64>(block_start + b_.block_depth, b_.depth);
      const i64 depth = std::min(block_end - k, kMostBlockDepth);
      const bool last = k + depth == b_.depth;

      const KernelKey key =
          (last ? finishing_ : plain_) |
          KernelKey{.starts = k == 0 && bias_ != nullptr, .partial = k > 0 || gemm_.beta != 0};
      args_.beta = k > 0 ? 1 : gemm_.beta;
      set_run(args_, depth * kFloat, true);
      args_.a = depth > 0 ? load_a(rows, k, depth) : nullptr;
      args_.panel_bytes =
          depth == 0 ? 0 : step_bytes * (block_end == b_.depth ? b_.last_depth : b_.block_depth);
      args_.b = static_cast<const u8*>(b_.data) +
                (block_start * b_.panels + k - block_start) * step_bytes +
                first_panel * args_.panel_bytes;
      args_.columns = constants_;
      args_.partial = sums;
      args_.c = last ? c : sums;
      args_.c_rows = last || !holds_sums_ ? c_rows_ : sums_rows_;
      run_tiles(key, args_, rows.size(), columns.size());
      k += depth;
    } while (k < b_.depth);
  }

  const u8* load_a(Range rows, i64 k, i64 depth) const {
    if (!gemm_.a_transposed)
      return reinterpret_cast<const u8*>(gemm_.a + rows.begin * b_.depth + k);
    const Timer timer(&TimeBreakdown::packing);
    simd_ops<TransposeOps>().dwords(depth, rows.size(), gemm_.a + k * gemm_.rows + rows.begin,
                                    gemm_.rows * kFloat, a_copy_, a_pitch_);
    return a_copy_;
  }

  const FloatGemm& gemm_;
  const FloatWeights& b_;
  const KernelKey plain_;
  KernelKey finishing_;
  const float* bias_ = nullptr;
  bool holds_sums_ = false;

  // Left uninitialized: a small product takes less time than clearing them would.
  KernelArgs args_;
  ColumnPanel* constants_;
  u8* a_copy_;
  i64 a_pitch_;
  u8* held_sums_;
  i64 a_rows_[kMostBlockRows], c_rows_[kMostBlockRows], sums_rows_[kMostBlockRows];
};

}  // namespace

void run_float_gemm(const FloatGemm& gemm, int thread_id, int num_threads) {
  constexpr const char* kWhere = "cblas_gemm_compute";
  const FloatWeights& b = gemm.b;
  check_thread(kWhere, thread_id, num_threads);
  check_at_least(kWhere, "m", gemm.rows, 0);
  if (gemm.rows == 0 || b.columns == 0) return;
  if (b.depth > 0) check_not_null(kWhere, "A", gemm.a);
  check_not_null(kWhere, "C", gemm.c);

  const Share share = partition({gemm.rows, b.panels, 0.5F}, thread_id, num_threads);
  if (share.empty()) return;
  const Range columns{share.panels.begin * b.panel_columns,
                      std::min<i64>(share.panels.end * b.panel_columns, b.columns)};
  ExecuteFloatKernel(gemm).run(share.rows, columns);
}

}  // namespace briskgemm::detail
