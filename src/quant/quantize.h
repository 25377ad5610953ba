#pragma once

#include "briskgemm/detail/integer_type.h"
#include "quant/grid.h"

namespace briskgemm {

// The loops that quantize arrays. An untyped array holds integers of `type`, or of `bytes` each.
struct QuantizeOps {
  void (*quantize)(const float* from, void* to, i64 count, const Grid& grid, int bytes);
  void (*requantize)(const i32* from, void* to, i64 count, const Grid& grid, int bytes);
  void (*dequantize)(const void* from, float* to, i64 count, float scale, i32 zero_point,
                     detail::IntegerType type);
  void (*round_trip)(const float* from, float* to, i64 count, const Grid& grid, float scale);

  // Divides by `scale`, where the others multiply by the grid's multiplier. The grid has at most
  // 256 steps, and holds its zero point.
  void (*divide_to_bytes)(const float* from, u8* to, i64 count, const Grid& grid, float scale);

  // Each element has its own multiplier and zero point, and `bounds` gives the rest.
  void (*quantize_each)(const float* from, void* to, i64 count, const float* multipliers,
                        const i32* zero_points, const Grid& bounds, int bytes);

  // Needs count >= 1.
  void (*min_max)(const float* from, i64 count, float* min, float* max);

  static const QuantizeOps kBaseline, kAvx2, kAvx512;
};

}  // namespace briskgemm
