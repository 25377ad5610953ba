// What the templates of QuantUtils.h call. The arithmetic is compiled into the library, so a
// client's compiler flags can't change it.
#pragma once

#include <cstdint>
#include <type_traits>

namespace briskgemm::detail {

struct IntegerType {
  std::uint8_t bytes;
  bool is_signed;
};

template <typename T>
constexpr IntegerType integer_type() {
  static_assert(std::is_integral_v<T> && (sizeof(T) < 4 || (sizeof(T) == 4 && std::is_signed_v<T>)),
                "quantized values are uint8_t, int8_t, uint16_t, int16_t or int32_t");
  return {sizeof(T), std::is_signed_v<T>};
}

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
