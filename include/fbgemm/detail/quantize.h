// What the templates of QuantUtils.h call. The arithmetic is compiled into the library, so a
// client's compiler flags can't change it.
#pragma once

#include <cstdint>

#include "briskgemm/detail/integer_type.h"

namespace briskgemm::detail {

/// TensorQuantizationParams, with the type that they apply to. Small enough for two registers.
struct QuantizeParams {
  float scale;  ///< For requantize(), the multiplier.
  std::int32_t zero_point;
  int precision;
  IntegerType type;
};

/// One thread id's share of two arrays.
struct Elementwise {
  const void* src;
  void* dst;
  std::int64_t len;
  int thread_id;
  int num_threads;
};

std::int64_t quantize(float src, QuantizeParams how);
std::int64_t requantize(std::int32_t src, QuantizeParams how);
float dequantize(std::int64_t src, QuantizeParams how);

void quantize(const Elementwise& arrays, QuantizeParams how);
void requantize(const Elementwise& arrays, QuantizeParams how);
void dequantize(const Elementwise& arrays, QuantizeParams how);
void quantize_and_dequantize(const Elementwise& arrays, QuantizeParams how);

void quantize_groupwise(const float* src, int K, int C, int X, int G, bool channels_last,
                        const float* scales, const std::int32_t* zero_points, void* dst,
                        IntegerType type);

}  // namespace briskgemm::detail
