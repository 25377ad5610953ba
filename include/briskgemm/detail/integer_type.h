#pragma once

#include <cstdint>
#include <type_traits>

namespace briskgemm::detail {

/// The type of a quantized value, for code that is not a template.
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

}  // namespace briskgemm::detail
