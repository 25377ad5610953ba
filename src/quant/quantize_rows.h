// Quantizes blocks of activations for the engine.
#pragma once

#include "quant/rotation.h"

namespace briskgemm {

// A row whose largest magnitude is outside [1 / kOrdinaryReach, kOrdinaryReach] is quantized as if
// divided by its *boost*, which is kBoost or 1 / kBoost. Every other row has the boost 1. So no
// scale, and no scale times a sum, overflows or loses bits on the way to a result.
inline constexpr float kOrdinaryReach = 0x1p90F;
inline constexpr float kBoost = 0x1p40F;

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

  // to = clamp(zero_point + rne(from * inverse_scale), 0, 255).
  void (*with_scale)(const Block& block, float inverse_scale, i32 zero_point);

  struct ByRow {
    // Filled with an entry for each row.
    float* scales;
    i32* zero_points;
    float* boosts;
    // Applied to each row first, unless it is null.
    const RotationOps* rotation;
    float* scratch;  // scratch_floats(columns).

    static constexpr i64 kBatchFloats = 4096;
    static constexpr i64 scratch_floats(i64 columns) {
      return kBatchFloats + round_up(columns, 16);
    }
  };

  // Gives each row the scale and zero point that cover its own range and 0, and quantizes it with
  // 1.0f / scale. A row of zeros gets the scale 1, and one with a NaN or an infinity a NaN scale.
  // Returns whether any boost isn't 1.
  bool (*by_row)(const Block& block, const ByRow& results);

  struct ByChunk {
    i64 scales_offset;  // From a row of `to` to its ChunkScales, which have room for a multiple
                        // of 16.
    i32 start_factor;
    float* boosts;
  };

  // Writes rows of AFormat::kChunks, padded with zeros. With m a chunk's largest magnitude, but at
  // least 2^-119, its scale is m / 127 and a byte is rne(x * (127 / m)). A chunk with a NaN or an
  // infinity gets a NaN scale. Returns whether any boost isn't 1.
  bool (*by_chunk)(const Block& block, const ByChunk& results);

  static const QuantizeRowsOps kBaseline, kAvx2, kAvx512;
};

}  // namespace briskgemm
