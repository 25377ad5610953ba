// Quantizes blocks of activations for the GEMM engine.
#pragma once

#include "base/numbers.h"

namespace briskgemm {

struct QuantizeRowsOps {
  // The bytes of `to` past a row's end, up to the next multiple of 64, may be overwritten.
  struct Block {
    const float* from;
    i64 from_stride_bytes;
    u8* to;
    i64 to_stride_bytes;
    i64 rows;
    i64 columns;
  };

  // to = clamp(zero_point + rne(from * inverse_scale), 0, 255), as fbgemm::Quantize does it.
  void (*with_scale)(const Block& block, float inverse_scale, i32 zero_point);

  // Gives each row the scale and zero point that cover its own range and 0, and quantizes it with
  // 1.0f / scale. A row of zeros gets the scale 1, and one with a NaN or an infinity a NaN scale.
  void (*each_row)(const Block& block, float* scales, i32* zero_points);

  static const QuantizeRowsOps kBaseline, kAvx2, kAvx512;
};

}  // namespace briskgemm
