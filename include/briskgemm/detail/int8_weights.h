// Packed int8 weights. docs/stored-weights.md gives the layout, which is the same on every CPU.
#pragma once

#include <array>
#include <cstdint>

namespace briskgemm::detail {

/// The deepest sum that cannot overflow: 255 * 128 * kMaxDepth < 2^31.
inline constexpr int kMaxDepth = 65792;

struct Int8Shape {
  int depth;    ///< Of one group.
  int columns;  ///< Of one group.
  int groups;
};

/// Entry s is the largest activation with which no 16-bit lane can overflow over 2^s steps.
using SafeActivations = std::array<std::uint8_t, 4>;

/// A view of packed weights.
struct Int8Weights {
  const std::int8_t* panels;
  Int8Shape shape;
  SafeActivations safe;
  /// Not stored, but worked out by the weights' owner where it speeds products up. Else null.
  const std::int32_t* column_excess = nullptr;
};

/// An unpacked matrix holds (k, j) of group g at [(g * depth + k) * ld + j], or transposed at
/// [(g * columns + j) * ld + k].
struct Int8Layout {
  bool transposed;
  std::int64_t ld;
};

std::int64_t packed_bytes(const Int8Shape& shape);

/// Fills packed_bytes(shape) bytes at `to`, of any alignment, in version 1 of the format.
Int8Weights pack_weights(const Int8Shape& shape, const std::int8_t* from, Int8Layout layout,
                         void* to);

/// Turns what pack_weights() wrote into version 2, whose header has a checksum of the rest. Only
/// the header changes, so products may run meanwhile.
void seal_weights(void* packed);

/// Views what pack_weights() wrote, reading only its header. Throws std::invalid_argument for
/// anything else, for another shape, and if `bytes` is too few.
Int8Weights adopt_weights(const Int8Shape& shape, const void* packed, std::int64_t bytes);

/// Throws std::invalid_argument if bytes that adopt_weights() has accepted fail their checksum.
/// Returns whether they have one; version 1 has none.
bool verify_weights(const void* packed);

void unpack_weights(const Int8Weights& weights, std::int8_t* to, Int8Layout layout);

}  // namespace briskgemm::detail
