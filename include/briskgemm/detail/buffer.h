#pragma once

#include <cstdint>
#include <memory>

namespace briskgemm::detail {

struct FreeBuffer {
  void operator()(std::uint8_t* data) const;
};

/// Storage for packed weights.
using Buffer = std::unique_ptr<std::uint8_t, FreeBuffer>;

inline constexpr std::int64_t kMostWastedBytes = 512 << 10;

/// Uninitialized and 64-byte aligned. Large buffers ask for huge pages, also for their last part if
/// that leaves no more than `most_wasted_bytes` unused. Throws std::bad_alloc.
Buffer allocate_buffer(std::int64_t bytes, std::int64_t most_wasted_bytes = kMostWastedBytes);

}  // namespace briskgemm::detail
