#pragma once

#include "base/numbers.h"

namespace briskgemm {

// Converts arrays to and from the 16-bit formats. `clip` limits magnitudes to the greatest finite
// half.
struct ConvertOps {
  void (*to_half)(const float* from, u16* to, i64 count, bool clip);
  void (*from_half)(const u16* from, float* to, i64 count);
  void (*through_half)(const float* from, float* to, i64 count, bool clip, bool flush_subnormals);
  void (*to_bfloat16)(const float* from, u16* to, i64 count);
  void (*from_bfloat16)(const u16* from, float* to, i64 count);

  static const ConvertOps kBaseline, kAvx2, kAvx512;
};

}  // namespace briskgemm
