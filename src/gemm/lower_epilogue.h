// Translates an Epilogue into a kernel's key and arguments.
#pragma once

#include <algorithm>
#include <cmath>

#include "base/check.h"
#include "base/cpu.h"
#include "base/timer.h"
#include "gemm/columns.h"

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

// Sets what follows the scaling: residual, GELU and bounds. `c` is the output's origin.
inline void lower_activation(const Epilogue& epilogue, const void* c, KernelKey& key,
                             KernelArgs& args) {
  key.output = epilogue.output;
  if (epilogue.residual != nullptr) {
    key.residual = true;
    args.residual_offset = address_difference(epilogue.residual, c);
    args.residual_scale = epilogue.residual_scale;
    args.residual_zero_point = epilogue.residual_zero_point;
  }
  key.gelu = epilogue.gelu;
  args.after_gelu_scale = epilogue.after_gelu_scale;

  if (output_bytes(epilogue.output) == 4) {
    args.min = epilogue.min;
    args.max = epilogue.max;
    if (epilogue.min > -INFINITY) key.bounds = Bounds::kFloor;
    if (epilogue.max < INFINITY) key.bounds = Bounds::kBoth;
    return;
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
  if (min > 0 || max < 255) key.bounds = Bounds::kBoth;
  if (min == zero_point && max == 255) key.bounds = Bounds::kFloor;
}

// The whole epilogue of an int8 product, for columns of which `facts` hold.
inline void lower_epilogue(const Epilogue& epilogue, ColumnFacts facts, const void* c,
                           KernelKey& key, KernelArgs& args) {
  lower_activation(epilogue, c, key, args);
  key.starts = true;
  key.row_terms = facts.any_factor;
  key.bias = bias_of(epilogue);
  key.caps = output_bytes(epilogue.output) == 1 && (facts.may_overflow || key.residual || key.gelu);
}

}  // namespace briskgemm
