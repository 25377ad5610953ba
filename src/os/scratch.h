#pragma once

#include <cstddef>

#include "base/numbers.h"

namespace briskgemm {

// Borrows uninitialized, 64-byte aligned memory from the calling thread's arena for one scope.
// Scopes nest, so a user's output stage may call the library. The arena grows to the most that its
// thread has held at once, and is freed when the thread ends.
class Scratch {
 public:
  explicit Scratch(i64 bytes);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  template <class T = u8>
  T* get() const {
    return static_cast<T*>(data_);
  }

 private:
  void* data_;
  i64 bytes_;
  bool on_heap_ = false;
};

}  // namespace briskgemm
