#pragma once

#include <cstdint>
#include <type_traits>

namespace briskgemm::detail {

/// An array of indices or offsets, whose width is known only at run time.
struct Integers {
  [[gnu::always_inline]] Integers(const void* values, bool wide) : data(values), is_64_bit(wide) {}

  template <class T>
  explicit Integers(const T* values) : data(values), is_64_bit(sizeof(T) == 8) {
    static_assert(std::is_integral_v<T> && std::is_signed_v<T> && sizeof(T) >= 4,
                  "indices and offsets are std::int32_t or std::int64_t");
  }

  const void* data;
  bool is_64_bit;
};

}  // namespace briskgemm::detail
