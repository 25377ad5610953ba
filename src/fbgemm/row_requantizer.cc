// trRequantizeOpt, and the checks that it shares with fbgemmSparseDenseInt8MM.
#include "fbgemm/row_requantizer.h"

#include <algorithm>
#include <cmath>

#include "base/check.h"
#include "base/overlap.h"
#include "kernel/target.h"
#include "simd/float_environment.h"

namespace briskgemm {
namespace {

[[noreturn, gnu::cold]] void fail_factors(const char* where, const RowChannels& channels,
                                          const RowFactors& factors, int first_row) {
  i64 i = 0;
  while (std::isfinite(factors.bias_steps[i]) && std::isfinite(factors.multipliers[i])) ++i;
  const float scale = channels.scales[channels.per_row ? i : 0];
  if (std::isfinite(factors.multipliers[i])) {
    fail(where, ": row ", first_row + i, " has bias ", channels.bias[i],
         ", which act_times_w_scale = ", scale, " can't scale to a finite number");
  }
  fail(where, ": row ", first_row + i, " has act_times_w_scale = ", scale,
       ", which over C_scale = ", channels.c_scale, " is not finite");
}

// Returns the largest magnitude.
i32 check_weight_zero_points(const char* where, const i32* zero_points, i64 count) {
  i32 least = 0;
  i32 most = 0;
  for (i64 i = 0; i < count; ++i) {
    least = zero_points[i] < least ? zero_points[i] : least;
    most = zero_points[i] > most ? zero_points[i] : most;
  }
  for (const i32 extreme : {least, most}) {
    check_between(where, "a weight zero point", extreme, -kLargestRowZeroPoint,
                  kLargestRowZeroPoint);
  }
  return std::max(-least, most);
}

}  // namespace

RowRequantizer::RowRequantizer(const char* where, const fbgemm::trRequantizationParams_t& params,
                               detail::RowRequantizing how, const fbgemm::block_type_t& block)
    : ops_(simd_ops<RequantizeRowsOps>()),
      scratch_(RowFactors::bytes(block.row_size)),
      factors_(scratch_.get(), block.row_size) {
  const int first_channel = how.per_row ? block.row_start : 0;
  check_not_null(where, "act_times_w_scale", params.act_times_w_scale);
  if (!std::isfinite(params.C_scale) || params.C_scale == 0) {
    fail(where, ": C_scale is ", params.C_scale, ", but must be finite and not 0");
  }
  channels_ = {.rows = block.row_size,
               .columns = block.col_size,
               .per_row = how.per_row,
               .scales = params.act_times_w_scale + first_channel,
               .c_scale = params.C_scale,
               .bias = nullptr,
               .a_zero_point = how.act_symmetric ? 0 : params.act_zero_point,
               .row_sums = nullptr,
               .weight_zero_points = nullptr,
               .largest_weight_zero_point = 0,
               .column_sums = nullptr,
               .zero_point = params.C_zero_point,
               .lowest = how.relu ? std::clamp(params.C_zero_point, 0, 255) : 0};
  if (how.has_bias) {
    check_not_null(where, "bias", params.bias);
    channels_.bias = params.bias + block.row_start;
  }
  if (channels_.a_zero_point != 0) {
    check_between(where, "act_zero_point", params.act_zero_point, -kLargestRowZeroPoint,
                  kLargestRowZeroPoint);
    check_not_null(where, "weight_row_offsets", params.weight_row_offsets);
    channels_.row_sums = params.weight_row_offsets + block.row_start;
  }
  if (!how.weight_symmetric && params.weight_zero_points != nullptr) {
    channels_.weight_zero_points = params.weight_zero_points + first_channel;
    const i64 count = how.per_row ? block.row_size : 1;
    channels_.largest_weight_zero_point =
        check_weight_zero_points(where, channels_.weight_zero_points, count);
    if (channels_.largest_weight_zero_point != 0) {
      check_not_null(where, "act_col_offsets", params.act_col_offsets);
      channels_.column_sums = params.act_col_offsets;
    }
  }
  ops_.find_factors(channels_, factors_);
  if (!factors_.are_finite) {
    fail_factors(where, channels_, factors_, block.row_start);
  }
}

void detail::run_row_requantizing(u8* out, const i32* inp, const fbgemm::block_type_t& block,
                                  int ld_out, int ld_in,
                                  const fbgemm::trRequantizationParams_t& params,
                                  RowRequantizing how) {
  constexpr const char* kWhere = "trRequantizeOpt";
  check_at_least(kWhere, "block.row_start", block.row_start, 0);
  check_at_least(kWhere, "block.row_size", block.row_size, 0);
  check_at_least(kWhere, "block.col_start", block.col_start, 0);
  check_at_least(kWhere, "block.col_size", block.col_size, 0);
  if (block.row_size == 0 || block.col_size == 0) return;
  check_at_least(kWhere, "ld_out", ld_out, i64{block.col_start} + block.col_size);
  check_at_least(kWhere, "ld_in", ld_in, block.col_size);
  check_not_null(kWhere, "out", out);
  check_not_null(kWhere, "inp", inp);
  u8* bytes = out + i64{block.row_start} * ld_out + block.col_start;
  if (overlap(matrix_bytes(inp, block.row_size, block.col_size, ld_in),
              matrix_bytes(bytes, block.row_size, block.col_size, ld_out))) {
    fail(kWhere, ": out overlaps inp");
  }
  const DefaultFloatEnvironment environment;
  RowRequantizer(kWhere, params, how, block).run(inp, ld_in, bytes, ld_out);
}

}  // namespace briskgemm
