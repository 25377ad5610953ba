#pragma once

#include <cstdint>
#include <memory>

namespace briskgemm::detail {

struct FreeBuffer {
  void operator()(std::uint8_t* data) const;
};

/// Storage for packed weights.
using Buffer = std::unique_ptr<std::uint8_t, FreeBuffer>;

/// Uninitialized and 64-byte aligned; large buffers ask for huge pages. Throws std::bad_alloc.
Buffer allocate_buffer(std::int64_t bytes);

}  // namespace briskgemm::detail
