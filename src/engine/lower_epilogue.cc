#include "engine/lower_epilogue.h"

#include <algorithm>
#include <cmath>

#include "base/check.h"
#include "kernel/target.h"
#include "os/timer.h"

namespace briskgemm {
namespace {

Bounds lower_float_bounds(const Epilogue& epilogue, EpilogueArgs& args) {
  args.min = epilogue.min;
  args.max = epilogue.max;
  if (epilogue.max < INFINITY) return Bounds::kBoth;
  return epilogue.min > -INFINITY ? Bounds::kFloor : Bounds::kNone;
}

Bounds lower_byte_bounds(const Epilogue& epilogue, EpilogueArgs& args) {
  const i32 shift = epilogue.output == Output::kInt8 ? 128 : 0;
  const auto level = [&](float bound) {
    return static_cast<i32>(std::min(std::max(bound + static_cast<float>(shift), 0.0F), 255.0F));
  };
  const i32 zero_point = epilogue.c_zero_point + shift;
  const i32 min = level(epilogue.min);
  const i32 max = level(epilogue.max);
  args.zero_point_words = static_cast<u16>(zero_point) * 0x00010001U;
  args.min_bytes = min * 0x01010101U;
  args.max_bytes = max * 0x01010101U;
  if (min == zero_point && max == 255) return Bounds::kFloor;
  return min > 0 || max < 255 ? Bounds::kBoth : Bounds::kNone;
}

// The bias of a byte output in units of the sum. A dead channel has the scale 0, and then only a
// bias of 0 has a meaning: the output's own scale, which another would need, is not known.
float divided_bias(const Epilogue& epilogue, i64 column) {
  const float bias = epilogue.float_bias[column];
  const float scale = epilogue.bias_scales[scale_index(epilogue, column)];
  if (bias == 0) return 0;
  const float divided = bias / scale;
  if (std::isfinite(bias) && !std::isfinite(divided)) {
    fail("ReQuantizeOutput: bias[", column, "] is ", bias, ", which its act_times_w_scale of ",
         scale, " can't divide; give a channel whose weights are all 0 a scale such as 1");
  }
  return divided;
}

// Replaces the biases that came out as NaN or infinite. The last array of `storage` is free for
// them, since no epilogue computes more than four.
[[gnu::cold]] void mend_biases(const Epilogue& epilogue, Range columns, u8* storage,
                               EpilogueArgs& args) {
  const i64 pitch = round_up(columns.size(), kPanelColumns);
  float* const last_array = reinterpret_cast<float*>(storage) + (kColumnArrays - 1) * pitch;
  const bool scaled = bias_of(epilogue) == Bias::kScaled;
  // With a shared scale, the reciprocals are in the storage and the biases are the caller's.
  auto* const reciprocals = scaled ? const_cast<float*>(args.bias_scales) : nullptr;
  for (i64 j = 0; j < columns.size(); ++j) {
    const bool fine = std::isfinite(args.biases[j] * (scaled ? reciprocals[j] : 1));
    last_array[j] = fine ? args.biases[j] : divided_bias(epilogue, columns.begin + j);
    if (scaled && !fine) reciprocals[j] = 1;
  }
  args.biases = last_array;
}

void lower_for_int8_weights(const Epilogue& epilogue, i64 depth, Range columns, Target target,
                            u8* storage, LoweredEpilogue& lowered, EpilogueKey& key) {
  const Timer timer(&TimeBreakdown::output);
  const ColumnFacts facts = simd_ops<ColumnOps>(target).prepare(
      epilogue, columns.begin, columns.size(), depth, storage, lowered.args);
  if (facts.odd_bias && epilogue.bias_scales != nullptr) {
    mend_biases(epilogue, columns, storage, lowered.args);
  }
  lowered.needs_care = facts.needs_care && epilogue.output != Output::kInt32;
  key.row_terms = facts.any_factor;
  key.bias = bias_of(epilogue);
  key.scales = epilogue.output != Output::kInt32;
  // The facts leave 2^30 of room, which a byte residual cannot fill at any sane scale.
  key.caps =
      output_bytes(epilogue.output) == 1 &&
      (facts.needs_caps || facts.needs_care || epilogue.function != ActivationFunction::kNone ||
       !(std::abs(epilogue.residual_scale) <= 0x1p20F));
}

}  // namespace

void lower_epilogue(const Epilogue& epilogue, const SumKind& sums, Range columns, Target target,
                    u8* storage, LoweredEpilogue& lowered) {
  EpilogueArgs& args = lowered.args;
  lowered.needs_care = false;
  lowered.first_column = columns.begin;
  args.starts = nullptr;
  args.residual_scale = epilogue.residual_scale;
  args.residual_zero_point = epilogue.residual_zero_point;
  args.slope = epilogue.slope;
  args.after_function_scale = epilogue.after_function_scale;

  EpilogueKey key{.function = epilogue.function, .output = epilogue.output};
  key.bounds = output_bytes(epilogue.output) == 1 ? lower_byte_bounds(epilogue, args)
                                                  : lower_float_bounds(epilogue, args);
  const float* const biases =
      epilogue.float_bias != nullptr ? epilogue.float_bias + columns.begin : nullptr;
  if (has_blocks(sums.dot)) {
    args.biases = biases;
    key.bias = biases != nullptr ? Bias::kAdded : Bias::kNone;
  } else if (traits(sums.dot).float_sums) {
    args.starts = biases;
  } else if (sums.by_row) {
    // A row's term is its zero point, and a column's factor the sum of its weights.
    args.factors = epilogue.column_offsets + columns.begin;
    args.scales = epilogue.scales + columns.begin;
    args.biases = biases;
    key.row_terms = key.row_scales = key.scales = true;
    key.bias = bias_of(epilogue);
  } else {
    lower_for_int8_weights(epilogue, sums.depth, columns, target, storage, lowered, key);
  }
  lowered.key = key;
}

SumBounds sum_bounds(i64 depth, i32 zero_point) {
  const double bytes = 255.0 * static_cast<double>(depth);
  return {bytes * std::min(0.0, -128.0 - zero_point), bytes * std::max(0.0, 127.0 - zero_point)};
}

void check_columns(const Epilogue& epilogue, i64 depth, i64 columns, Target target) {
  const i32* const zero_points = epilogue.b_zero_points;
  const float* const bias_scales = epilogue.float_bias != nullptr ? epilogue.bias_scales : nullptr;
  if (columns == 0 || (zero_points == nullptr && bias_scales == nullptr)) return;
  const i64 scales = scale_index(epilogue, columns - 1) + 1;
  // An int32 output has no room for the widest sums that even int8 zero points give.
  const bool as_int32 = epilogue.output == Output::kInt32;
  const bool may_be_deep = as_int32 && sum_bounds(depth, -128).most > INT32_MAX;
  if (!may_be_deep && !simd_ops<ColumnOps>(target).any_suspect(epilogue, columns, scales)) return;

  if (bias_scales != nullptr) {
    for (i64 column = 0; column < columns; ++column) divided_bias(epilogue, column);
  }
  if (zero_points == nullptr) return;
  for (i64 q = 0; q < scales; ++q) {
    const auto [least, most] = sum_bounds(depth, zero_points[q]);
    const bool fits = as_int32 ? least >= INT32_MIN && most <= INT32_MAX : most - least < 0x1p32;
    if (fits) continue;
    fail("Bq_zero_point[", q, "] is ", zero_points[q], ", with which a sum of K = ", depth,
         " products may not fit 32 bits");
  }
}

KeptEpilogue::KeptEpilogue(const Epilogue& epilogue, SumKind sums, i64 columns)
    : storage_(detail::allocate_buffer(lowering_bytes(sums, columns))), lowered_{} {
  const Target target = selected_target();
  check_columns(epilogue, sums.depth, columns, target);
  lower_epilogue(epilogue, sums, {0, columns}, target, storage_.get(), lowered_);
}

}  // namespace briskgemm
