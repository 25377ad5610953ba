#include "quant/quantize_rows.h"

#include <cfloat>

#include "quant/extremes.h"
#include "quant/quantize_lanes.h"

namespace briskgemm {
namespace {

using Block = QuantizeRowsOps::Block;

const float* source_row(const Block& block, i64 row) {
  return reinterpret_cast<const float*>(reinterpret_cast<const u8*>(block.from) +
                                        row * block.from_stride_bytes);
}

[[gnu::always_inline]] inline void quantize_row(const Block& block, i64 row, float inverse_scale,
                                                i32 zero_point) {
  quantize_bytes(source_row(block, row), block.to + row * block.to_stride_bytes, block.columns,
                 Grid{inverse_scale, zero_point, 0, 255});
}

void quantize_with_scale(const Block& shared_block, float inverse_scale, i32 zero_point) {
  const Block block = shared_block;  // A copy, which stores of bytes can't alias.
  for (i64 row = 0; row < block.rows; ++row) quantize_row(block, row, inverse_scale, zero_point);
}

// The rows of a batch share one vector division, and are still in L1 for their second pass.
void quantize_each_row(const Block& shared_block, float* scales, i32* zero_points) {
  const Block block = shared_block;
  constexpr i64 kBatchFloats = 4096;
  const i64 batch = lesser<i64>(1 + kBatchFloats / (block.columns + 1), kLanes);
  for (i64 first = 0; first < block.rows; first += batch) {
    const i64 rows = lesser(batch, block.rows - first);
    Ints top{}, bottom{};
    for (int i = 0; i < rows && block.columns > 0; ++i) {
      const Extremes extremes(source_row(block, first + i), block.columns);
      top = lane_numbers() == i ? splat(extremes.most_positive()) : top;
      bottom = lane_numbers() == i ? splat(extremes.most_negative()) : bottom;
    }
    const auto above = as<Floats>(greater(top, Ints{}));
    const auto below = as<Floats>(bottom < 0 ? bottom & INT32_MAX : Ints{});
    // Halved, so that the width can't overflow. The least scale still has a finite inverse.
    const Floats half_width = above * 0.5F + below * 0.5F;
    Floats scale = half_width == 0 ? splat(1.0F) : greater(half_width / 127.5F, splat(FLT_MIN));
    scale = half_width <= FLT_MAX ? scale : splat(__builtin_nanf(""));
    const Floats inverse = 1.0F / scale;
    const Ints zero_point = Quantizer<float>(Grid{1, 0, 0, 255})(below * inverse);
    store_first(scales + first, scale, rows * 4);
    store_first(zero_points + first, zero_point, rows * 4);
    for (int i = 0; i < rows; ++i) quantize_row(block, first + i, inverse[i], zero_point[i]);
  }
}

}  // namespace

const QuantizeRowsOps QuantizeRowsOps::BRISKGEMM_SIMD = {quantize_with_scale, quantize_each_row};

}  // namespace briskgemm
