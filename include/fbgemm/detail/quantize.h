// What the templates of QuantUtils.h call. The arithmetic is compiled into the library, so a
// client's compiler flags can't change it.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "briskgemm/detail/fixed_point.h"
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
void requantize_fixed_point(const Elementwise& arrays, QuantizeParams how, std::int32_t multiplier,
                            int right_shift);

void quantize_groupwise(const float* src, int K, int C, int X, int G, bool channels_last,
                        const float* scales, const std::int32_t* zero_points, void* dst,
                        IntegerType type);

[[noreturn]] void refuse_shift(const char* where, int right_shift);
[[noreturn]] void refuse_precision(const char* where, int precision, bool is_signed);

struct Bounds {
  std::int64_t lowest;
  std::int64_t highest;
};

/// The range of `precision` bits. Refuses one that T can't hold.
template <typename T>
Bounds checked_bounds(const char* where, int precision, bool is_signed) {
  constexpr int kMostDigits =
      std::numeric_limits<T>::digits < 63 ? std::numeric_limits<T>::digits : 63;
  const int sign_bits = is_signed ? 1 : 0;
  if (precision < 1 || precision - sign_bits > kMostDigits || (is_signed && !std::is_signed_v<T>)) {
    refuse_precision(where, precision, is_signed);
  }
  const auto highest = static_cast<std::int64_t>((std::uint64_t{1} << (precision - sign_bits)) - 1);
  return {is_signed ? -highest - 1 : 0, highest};
}

template <typename To, typename From>
To clamp_to(const char* where, From value, int precision, bool is_signed) {
  const Bounds bounds = checked_bounds<To>(where, precision, is_signed);
  // A type in which both sides of each comparison keep their sign.
  using Common = std::conditional_t<std::is_floating_point_v<From>, double, std::int64_t>;
  if constexpr (std::is_unsigned_v<From>) {
    if (value > static_cast<std::uint64_t>(bounds.highest)) return static_cast<To>(bounds.highest);
  }
  const auto common = static_cast<Common>(value);
  if (common >= static_cast<Common>(bounds.highest)) return static_cast<To>(bounds.highest);
  return common > static_cast<Common>(bounds.lowest) ? static_cast<To>(value)
                                                     : static_cast<To>(bounds.lowest);
}

}  // namespace briskgemm::detail
