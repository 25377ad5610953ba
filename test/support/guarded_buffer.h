// Arrays that touch an unmapped page, since sanitizers can't see what generated code reads.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "support/system.h"

namespace briskgemm::test {

// Which end of the array touches the guard page.
enum class Guard : std::uint8_t { kBehind, kBefore };

// Starts zeroed. A page costs nothing until it is touched, so the array may span gigabytes.
template <class T>
class GuardedBuffer {
 public:
  explicit GuardedBuffer(std::size_t count = 0, Guard guard = Guard::kBehind) : size_(count) {
    const std::size_t page = page_bytes();
    const std::size_t bytes = count * sizeof(T);
    const std::size_t usable = (bytes + page - 1) / page * page;
    mapping_ = Mapping(reserve_pages(usable + 2 * page), Unmap{usable + 2 * page});
    protect(true);
    data_ = reinterpret_cast<T*>(mapping_.get() + page +
                                 (guard == Guard::kBehind ? usable - bytes : 0));
  }

  explicit GuardedBuffer(const std::vector<T>& values, Guard guard = Guard::kBehind)
      : GuardedBuffer(values.size(), guard) {
    std::copy(values.begin(), values.end(), data_);
  }

  T* data() const { return data_; }
  std::size_t size() const { return size_; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }
  T& operator[](std::size_t index) const { return data_[index]; }

  void fill(T value) const { std::fill(begin(), end(), value); }
  std::vector<T> to_vector() const { return std::vector<T>(begin(), end()); }

  // From now on a write is a segmentation fault.
  void make_read_only() const { protect(false); }

 private:
  struct Unmap {
    std::size_t bytes;
    void operator()(char* start) const { release_pages(start, bytes); }
  };
  using Mapping = std::unique_ptr<char, Unmap>;

  void protect(bool may_write) const {
    const std::size_t page = page_bytes();
    const std::size_t usable = mapping_.get_deleter().bytes - 2 * page;
    if (usable != 0) allow_access(mapping_.get() + page, usable, may_write);
  }

  Mapping mapping_;
  T* data_ = nullptr;
  std::size_t size_;
};

}  // namespace briskgemm::test
