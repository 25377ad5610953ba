#include "engine/apply_epilogue.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "base/rounding.h"
#include "engine/lower_epilogue.h"
#include "engine/tiling.h"
#include "kernel/target.h"
#include "os/scratch.h"

namespace briskgemm {
namespace {

using detail::Destination;
using detail::FinishedBlock;

// Few enough that the tiles of a column find the previous column's lines still in L1.
constexpr i64 kRowsAtOnce = 24;
constexpr i64 kColumnsAtOnce = 1024;

// Turns sums into floats with all their integer terms, rounding once. Doubles hold them exactly.
class ExactSums {
 public:
  ExactSums(const Epilogue& epilogue, Range columns, std::optional<i64> wrapped_depth)
      : count_(columns.size()),
        scratch_(count_ * (2 * sizeof(double) + (3 + kRowsAtOnce) * sizeof(float))),
        offsets_(scratch_.get<double>()),
        factors_(offsets_ + count_),
        centres_(reinterpret_cast<u32*>(factors_ + count_)),
        prescales_(reinterpret_cast<float*>(centres_ + count_)),
        scales_(prescales_ + count_),
        floats_(scales_ + count_) {
    for (i64 j = 0; j < count_; ++j) {
      set_terms(epilogue, j, columns.begin + j, wrapped_depth);
      set_scales(epilogue, j, columns.begin + j);
    }
  }

  // These take the place of the lowered epilogue's.
  const float* scales() const { return scales_; }

  // Returns up to kRowsAtOnce dense rows.
  const float* convert(const i32* sums, i64 ld, const i32* row_sums, i64 rows) const {
    for (i64 i = 0; i < rows; ++i) {
      const double row_sum = row_sums != nullptr ? row_sums[i] : 0;
      for (i64 j = 0; j < count_; ++j) {
        const auto from_centre = static_cast<i32>(static_cast<u32>(sums[i * ld + j]) - centres_[j]);
        const double x = from_centre + offsets_[j] - row_sum * factors_[j];
        floats_[i * count_ + j] = static_cast<float>(x) * prescales_[j];
      }
    }
    return floats_;
  }

 private:
  void set_terms(const Epilogue& epilogue, i64 j, i64 column, std::optional<i64> wrapped_depth) {
    const i32* const zero_points = epilogue.b_zero_points;
    const i32 zero_point = zero_points != nullptr ? zero_points[scale_index(epilogue, column)] : 0;
    i64 centre = 0;
    factors_[j] = zero_point;
    if (wrapped_depth) {
      // The true sums span less than 2^32, so they are within an int32 of their centre.
      const auto [least, most] = sum_bounds(*wrapped_depth, zero_point);
      centre = static_cast<i64>(whole_above((least + most) / 2));
      factors_[j] = 0;
    }
    centres_[j] = static_cast<u32>(centre);
    i64 offset = centre;
    if (epilogue.int_bias != nullptr) offset += epilogue.int_bias[column];
    if (epilogue.column_offsets != nullptr) {
      offset -= i64{epilogue.a_zero_point} * epilogue.column_offsets[column];
    }
    offsets_[j] = static_cast<double>(offset);
  }

  // A product of scales that is beyond a float is split, and a power of two goes to the sum.
  void set_scales(const Epilogue& epilogue, i64 j, i64 column) {
    double scale = epilogue.scales[scale_index(epilogue, column)];
    prescales_[j] = 1;
    if (epilogue.output == Output::kFloat && epilogue.a_scale != 1) {
      // A product that a float holds is rounded as for columns that need no care.
      scale *= epilogue.a_scale;
      if (std::isnormal(static_cast<float>(scale))) scale = static_cast<float>(scale);
      if (std::abs(scale) < FLT_MIN) prescales_[j] = 0x1p-100F;
      if (std::abs(scale) > FLT_MAX && std::isfinite(scale)) {
        prescales_[j] = 0x1p60F;
        scale = std::clamp(scale, -0x1p187, 0x1p187);  // Any larger, and only a sum of 0 is finite.
      }
    }
    scales_[j] = static_cast<float>(scale / prescales_[j]);
  }

  const i64 count_;
  const Scratch scratch_;
  double* const offsets_;
  double* const factors_;
  u32* const centres_;
  float* const prescales_;
  float* const scales_;
  float* const floats_;
};

// The depth of a product whose sums could be as large as these.
i64 depth_to_match(const FinishedBlock& sums, Target target) {
  const auto largest = simd_ops<ColumnOps>(target).largest_magnitude;
  const i64 sum = largest(static_cast<const i32*>(sums.results), sums.rows, sums.columns, sums.ld);
  const i64 row_sum = sums.row_sums != nullptr ? largest(sums.row_sums, 1, sums.rows, 0) : 0;
  return std::max(ceil_div(sum, 255 * 128), ceil_div(row_sum, 255));
}

// Runs kernels without taps, so that all they do is finish `args.partial`.
void finish_rows(KernelKey key, KernelArgs& args, i64 rows, i64 columns) {
  const Backend& backend = backend_of(key.access.target);
  run_launches(plan_tiles(backend, {.key = key, .rows = rows, .columns = columns}), args);
}

void apply_to_columns(const Destination& to, const FinishedBlock& sums, Range columns,
                      std::optional<i64> wrapped_depth, i64 depth, Target target) {
  const Epilogue& epilogue = *to.epilogue;
  const SumKind kind{Dot::kBytes, depth};
  const Scratch storage(lowering_bytes(kind, columns.size()));
  LoweredEpilogue lowered{};
  lower_epilogue(epilogue, kind, columns, target, storage.get(), lowered);

  const Dot integer_dot = backend_of(target).choose_dots(target, {255, 255, 255, 255}, 0).last();
  KernelKey key{.access = {.target = target, .dot = integer_dot},
                .tile = {.starts = lowered.args.starts != nullptr, .partial = true},
                .epilogue = lowered.key};
  if (to.residual != nullptr) key.epilogue.residual = Residual::kAdded;
  std::optional<ExactSums> exact;
  if (lowered.needs_care || wrapped_depth) {
    lowered.args.scales = exact.emplace(epilogue, columns, wrapped_depth).scales();
    key.access.dot = Dot::kFloat32;
    key.tile.starts = false;
    key.epilogue.row_terms = false;
  }

  const i64 element_bytes = output_bytes(epilogue.output);
  i64 row_offsets[kRowsAtOnce];
  fill_rows(row_offsets, kRowsAtOnce, to.ldc * element_bytes);
  KernelArgs args;
  args.a = args.b = nullptr;
  args.a_rows = args.c_rows = row_offsets;
  args.taps = args.taps_end = nullptr;
  args.run_bytes = args.panel_bytes = args.epilogue_column = 0;
  args.partial_row_bytes = (exact ? columns.size() : sums.ld) * i64{4};
  args.partial_scale = 1;
  args.epilogue = &lowered.args;
  args.residual_offset = address_difference(to.residual, to.c);
  for (i64 row = 0; row < sums.rows; row += kRowsAtOnce) {
    const i64 rows = std::min(kRowsAtOnce, sums.rows - row);
    const i32* const first =
        static_cast<const i32*>(sums.results) + row * sums.ld + (columns.begin - sums.first_column);
    args.row_terms = sums.row_sums != nullptr ? sums.row_sums + row : nullptr;
    const void* partial = first;
    if (exact) partial = exact->convert(first, sums.ld, args.row_terms, rows);
    args.partial = static_cast<const u8*>(partial);
    args.c =
        static_cast<u8*>(to.c) + ((sums.first_row + row) * to.ldc + columns.begin) * element_bytes;
    finish_rows(key, args, rows, columns.size());
  }
}

}  // namespace

void apply_epilogue(const Destination& to, const FinishedBlock& sums,
                    std::optional<i64> wrapped_depth) {
  const Target target = selected_target();
  const i64 depth = wrapped_depth ? *wrapped_depth : depth_to_match(sums, target);
  const i64 end = i64{sums.first_column} + sums.columns;
  // Otherwise a later piece could refuse when earlier ones have been written.
  if (!wrapped_depth && sums.columns > kColumnsAtOnce) check_columns(*to.epilogue, 0, end, target);
  for (i64 column = sums.first_column; column < end; column += kColumnsAtOnce) {
    apply_to_columns(to, sums, {column, std::min(column + kColumnsAtOnce, end)}, wrapped_depth,
                     depth, target);
  }
}

}  // namespace briskgemm
