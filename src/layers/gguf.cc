#include "layers/gguf.h"

#include <array>
#include <cmath>
#include <cstring>

#include "base/check.h"
#include "briskgemm/detail/half.h"

namespace briskgemm::detail {
namespace {

void split_nibbles(const u8* from, i8* values) {
  // With a copy, the compiler knows that the two sides lie apart, and vectorizes.
  std::array<u8, kGgufBlockWeights / 2> bytes;
  std::memcpy(bytes.data(), from, bytes.size());
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    values[i] = static_cast<i8>((bytes[i] & 15) - 8);
    values[i + bytes.size()] = static_cast<i8>((bytes[i] >> 4) - 8);
  }
}

}  // namespace

void read_gguf_blocks(const char* where, GgufWeights weights, int bits, i64 first_block, i64 blocks,
                      float* scales, i8* values) {
  for (i64 i = 0; i < blocks; ++i) {
    const u8* block = &weights.bytes[(first_block + i) * gguf_block_bytes(bits)];
    u16 half = 0;
    std::memcpy(&half, block, sizeof half);
    scales[i] = from_half(half);
    if (!std::isfinite(scales[i])) {
      fail(where, ": the scale of block ", first_block + i, " in weights.bytes is ", scales[i],
           ", but must be finite");
    }
    if (bits == 4) {
      split_nibbles(block + sizeof half, values + i * kGgufBlockWeights);
    } else {
      std::memcpy(values + i * kGgufBlockWeights, block + sizeof half, kGgufBlockWeights);
    }
  }
}

}  // namespace briskgemm::detail
