// Translates an Epilogue into a kernel's key and arguments.
#pragma once

#include <algorithm>
#include <cmath>

#include "base/check.h"
#include "base/timer.h"
#include "engine/columns.h"
#include "kernel/target.h"

namespace briskgemm {

inline void check_epilogue(const char* where, const Epilogue& epilogue) {
  // Within this, adding it in saturating 16-bit arithmetic is exact.
  constexpr i32 kFarthest = 32000;
  check_between(where, "C_zero_point", epilogue.c_zero_point, -kFarthest, kFarthest);
}

inline ColumnFacts prepare_columns(const Epilogue& epilogue, Target target, i64 first, i64 count,
                                   ColumnPanel* to) {
  const Timer timer(&TimeBreakdown::output);
  return simd_ops<ColumnOps>(target).prepare(epilogue, first, count, to);
}

inline Bounds lower_bounds(const Epilogue& epilogue, KernelArgs& args) {
  if (output_bytes(epilogue.output) == 4) {
    args.min = epilogue.min;
    args.max = epilogue.max;
    return epilogue.max < INFINITY    ? Bounds::kBoth
           : epilogue.min > -INFINITY ? Bounds::kFloor
                                      : Bounds::kNone;
  }
  const i32 shift = epilogue.output == Output::kInt8 ? 128 : 0;
  const auto level = [&](float bound) {
    return static_cast<i32>(std::min(std::max(bound + static_cast<float>(shift), 0.0F), 255.0F));
  };
  const i32 zero_point = epilogue.c_zero_point + shift;
  const i32 min = level(epilogue.min), max = level(epilogue.max);
  args.zero_point_words = static_cast<u16>(zero_point) * 0x00010001U;
  args.min_bytes = min * 0x01010101U;
  args.max_bytes = max * 0x01010101U;
  if (min == zero_point && max == 255) return Bounds::kFloor;
  return min > 0 || max < 255 ? Bounds::kBoth : Bounds::kNone;
}

// What follows the scaling: residual, GELU and bounds. `c` is the output's origin.
inline KernelKey lower_activation(const Epilogue& epilogue, const void* c, KernelArgs& args) {
  if (epilogue.residual != nullptr) {
    args.residual_offset = address_difference(epilogue.residual, c);
    args.residual_scale = epilogue.residual_scale;
    args.residual_zero_point = epilogue.residual_zero_point;
  }
  args.after_gelu_scale = epilogue.after_gelu_scale;
  return KernelKey{.output = epilogue.output,
                   .bounds = lower_bounds(epilogue, args),
                   .gelu = epilogue.gelu,
                   .residual = epilogue.residual != nullptr};
}

// The whole epilogue of an int8 product, for columns of which `facts` hold.
inline KernelKey lower_epilogue(const Epilogue& epilogue, ColumnFacts facts, const void* c,
                                KernelArgs& args) {
  // ColumnFacts leave 2^30 of room, which a byte residual cannot fill at any sane scale.
  const bool may_overflow =
      facts.may_overflow || epilogue.gelu ||
      (epilogue.residual != nullptr && !(std::abs(epilogue.residual_scale) <= 0x1p20F));
  return lower_activation(epilogue, c, args) |
         KernelKey{.bias = bias_of(epilogue),
                   .caps = output_bytes(epilogue.output) == 1 && may_overflow,
                   .starts = true,
                   .row_terms = facts.any_factor};
}

}  // namespace briskgemm
