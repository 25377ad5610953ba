// How block weights, and the activations that meet them, lie in memory. Saved layers hold weights
// in this layout, so it is the same on every CPU.
//
// A panel has 32 columns, and holds its blocks one after another along the depth:
//
//     block:  | 32 scales | 32 zero points, if any | chunk | chunk | ... |
//     chunk:  8 steps of 32 columns x 4 codes
//
// Scales are FP16 or floats, and zero points are int16. A weight is scale * (value - zero point),
// and its code is the value plus code_offset(), so that it is unsigned. An 8-bit step takes 128
// bytes. Two 4-bit steps share 128 bytes, the even one in the low half of each. The last block may
// have fewer chunks. Whatever pads the depth or the columns must be finite, and has no effect.
#pragma once

#include "kernel/dot.h"

namespace briskgemm {

inline constexpr int kBlockPanelColumns = 32;
inline constexpr int kChunkSteps = kChunkDepth / kStepDepth;
// The bytes of a panel that hold one 8-bit step, or two 4-bit ones.
inline constexpr int kCodeRowBytes = kBlockPanelColumns * kStepDepth;

struct BlockFormat {
  Dot dot = Dot::kInt4Blocks;
  bool float_scales = false;  // Else FP16.
  bool zero_points = false;

  [[gnu::always_inline]] constexpr int bits() const { return traits(dot).weight_bits; }
  [[gnu::always_inline]] constexpr int code_offset() const { return 1 << (bits() - 1); }
  [[gnu::always_inline]] constexpr int scale_bytes() const { return float_scales ? 4 : 2; }
  [[gnu::always_inline]] constexpr int zero_points_offset() const {
    return kBlockPanelColumns * scale_bytes();
  }
  [[gnu::always_inline]] constexpr int header_bytes() const {
    return zero_points_offset() + (zero_points ? kBlockPanelColumns * 2 : 0);
  }
  [[gnu::always_inline]] constexpr int chunk_bytes() const { return kCodeRowBytes * bits(); }

  // `block_chunks` is the chunks in a whole block.
  constexpr i64 panel_bytes(i64 depth, i64 block_chunks) const {
    const i64 chunks = ceil_div(depth, kChunkDepth);
    return chunks * chunk_bytes() + ceil_div(chunks, block_chunks) * header_bytes();
  }

  // What ChunkScale::start is a multiple of.
  [[gnu::always_inline]] constexpr int start_factor() const {
    return zero_points ? 1 : code_offset();
  }

  bool operator==(const BlockFormat&) const = default;
};

// What a row of AFormat::kChunks holds for each chunk, behind its bytes.
struct ChunkScale {
  float scale;
  // Minus the sum of the chunk's bytes, times BlockFormat::start_factor(). Without zero points,
  // that is the first value with which a sum of codes comes out as the sum of values.
  i32 start;
};

}  // namespace briskgemm
