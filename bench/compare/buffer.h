#pragma once

#include <cstddef>
#include <new>
#include <vector>

namespace compare {

// Aligns to a cache line, and leaves a line of slack because XNNPACK reads past the end.
template <typename T>
struct Allocator {
  using value_type = T;
  static constexpr std::align_val_t kAlignment{64};

  T* allocate(std::size_t count) {
    return static_cast<T*>(operator new((count * sizeof(T) / 64 + 2) * 64, kAlignment));
  }
  void deallocate(T* data, std::size_t /*count*/) { operator delete(data, kAlignment); }
  bool operator==(const Allocator&) const = default;
};

template <typename T>
using Buffer = std::vector<T, Allocator<T>>;

}  // namespace compare
