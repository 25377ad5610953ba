#pragma once

#include <cstddef>
#include <iterator>
#include <type_traits>
#include <utility>

namespace briskgemm {

/// A view of an array that knows its length, like C++20's std::span.
template <class T>
class Span {
  template <class Array>
  using ElementOf = std::remove_pointer_t<decltype(std::data(std::declval<Array&>()))>;

 public:
  constexpr Span() = default;
  constexpr Span(T* data, std::size_t size) : data_(data), size_(size) {}

  /// From anything with data() and size(), such as std::vector, std::array or std::span.
  template <class Array, class = std::enable_if_t<std::is_same_v<ElementOf<Array>, T> ||
                                                  std::is_same_v<const ElementOf<Array>, T>>>
  constexpr Span(Array&& array)  // NOLINT(bugprone-forwarding-reference-overload)
      : data_(std::data(array)), size_(std::size(array)) {}

  constexpr T* data() const { return data_; }
  constexpr std::size_t size() const { return size_; }
  constexpr bool empty() const { return size_ == 0; }
  constexpr T* begin() const { return data_; }
  constexpr T* end() const { return data_ + size_; }
  constexpr T& operator[](std::size_t index) const { return data_[index]; }

 private:
  T* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace briskgemm
