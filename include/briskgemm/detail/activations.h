// The left operand of a product, and the limits on how it is cut into blocks.
#pragma once

#include <cstdint>

#include "briskgemm/detail/conv_shape.h"

namespace briskgemm::detail {

/// The largest cache block of FBGEMM's interface. A caller's blocking factors can only make it
/// smaller.
inline constexpr int kDefaultBlockRows = 512;
inline constexpr int kDefaultBlockDepth = 8192;
inline constexpr int kDefaultBlockColumns = 4096;

/// Where the rows of A come from.
struct Activations {
  enum class Kind : std::uint8_t {
    // For int8 weights, whose kernels read unsigned bytes.
    kUint8,
    /// Read as value + 128, so add 128 to the epilogue's a_zero_point.
    kInt8,
    /// The patches of an image, padded with `zero_point`.
    kPatches,
    /// Floats that are quantized with `scale` and `zero_point`.
    kFloatsWithScale,
    /// Each row is quantized with a scale and a zero point of its own, which take the place of the
    /// epilogue's. Needs float output, a scale and a column offset for each column, and no
    /// b_zero_points.
    kFloatsByRow,
    /// The same, after rotating each row as the weights were rotated.
    kRotatedFloatsByRow,

    /// For block weights: floats that are quantized with a scale for every 32.
    kFloatsByChunk,

    /// For float weights: floats that are multiplied as they are.
    kFloats,
  };

  Kind kind = Kind::kUint8;
  bool transposed = false;
  const void* data = nullptr;
  int rows = 0;
  int columns = 0;  ///< Over all groups.
  std::int64_t ld = 0;
  int groups = 1;
  float scale = 1;
  std::int32_t zero_point = 0;
  const ConvShape* conv = nullptr;  ///< Of kPatches.
};

}  // namespace briskgemm::detail
