// All that is fixed when a kernel is generated. No matrix size or stride is, so the keys are
// finite.
#pragma once

#include <bit>
#include <type_traits>

#include "briskgemm/detail/epilogue.h"
#include "briskgemm/target.h"
#include "kernel/block_layout.h"
#include "kernel/dot.h"

namespace briskgemm {

using detail::Output;

// The columns of a panel, unless it is a wide one.
inline constexpr int kPanelColumns = 16;
inline constexpr int kPanelStepBytes = kPanelColumns * kStepDepth;

// Which bytes of A a column multiplies.
enum class Reading : u8 {
  // All columns of a row read the same step.
  kShared,
  // The same products, for so few columns that a vector is better spent along the depth.
  kAlongDepth,
  // Column j reads 4 * j bytes further on. A run is one step.
  kOwnLane,
  // The same, and the sum of the bytes under Tap::mask takes the place of row_terms[i].
  kOwnLaneSummed,
  // A tap is a line of an image, and each row of the tile an output pixel along it. A step is
  // byte j of one pixel in four lines, for a depthwise convolution. The sum of the bytes that a
  // column multiplies takes the place of row_terms[i].
  kSlidingRows,
  // The same, but a step is four bytes of column j's group in one line.
  kSlidingGroups,
};

[[gnu::always_inline]] constexpr bool slides(Reading reading) {
  return reading == Reading::kSlidingRows || reading == Reading::kSlidingGroups;
}

[[gnu::always_inline]] constexpr bool has_own_lanes(Reading reading) {
  return reading == Reading::kOwnLane || reading == Reading::kOwnLaneSummed;
}

// How far into A each column moves.
[[gnu::always_inline]] constexpr int a_column_bytes(Reading reading) {
  if (slides(reading)) return 1;
  return has_own_lanes(reading) ? kStepDepth : 0;
}

// How B lies in memory.
enum class Panels : u8 {
  kNarrow,  // Panels of 16 columns, each step after step.
  kWide,    // Panels of 32 columns.
  kPlain,   // A matrix of floats whose steps are KernelArgs::b_stride_bytes apart.
  // A matrix of FP32 whose columns are that far apart. The depth is a multiple of
  // kColumnPieceSteps.
  kPlainColumns,
};

inline constexpr int kColumnPieceSteps = 4;

// How a kernel brings in a B that is too large to wait in L1. It never changes a result.
enum class Fetch : u8 {
  kPlain,
  // For a tile of rows or two. Block n takes panels n, n + blocks, n + 2 * blocks and so on, so
  // that each is one long stream for the hardware's prefetcher.
  kStreams,
  kPrefetchedStreams,  // The same, and prefetches along each.
  // The tiles of a block share out prefetching the next block, and each prefetches its part of C.
  // A tile's share is so many panels; or, of block weights, so many cache lines for each chunk.
  kAhead1,
  kAhead2,
  kAhead4,
  kAhead8,
};

[[gnu::always_inline]] constexpr bool has_streams(Fetch fetch) {
  return fetch == Fetch::kStreams || fetch == Fetch::kPrefetchedStreams;
}

// 0 if the tiles don't prefetch the next block.
constexpr int ahead_share(Fetch fetch) {
  if (fetch == Fetch::kAhead1) return 1;
  if (fetch == Fetch::kAhead2) return 2;
  if (fetch == Fetch::kAhead4) return 4;
  return fetch == Fetch::kAhead8 ? 8 : 0;
}

inline constexpr int kMostSlidingColumns = 31;
inline constexpr int kMostSlidingStride = 3;

// How a kernel reads and multiplies its operands.
struct AccessKey {
  Target target : 4 = Target::kPortable;
  Dot dot : 4 = Dot::kBytes;

  Reading reading : 3 = Reading::kShared;
  Panels panels : 2 = Panels::kNarrow;
  // The rest of a BlockFormat.
  u8 float_scales : 1 = 0;
  u8 zero_points : 1 = 0;
  u8 signed_image : 1 = 0;  // A sliding kernel adds 128 to each byte of the image.

  // Of a sliding kernel: the filter's width, and how many of its columns lie between two pixels.
  u8 filter_columns : 5 = 0;
  u8 filter_stride : 2 = 0;
  // Of Reading::kSlidingRows: whether the filter has a set of four lines, and the lines left over.
  u8 has_line_sets : 1 = 0;

  u8 last_lines : 2 = 0;
  // Of Reading::kSlidingGroups: a group's channels take 2^group_shift steps.
  u8 group_shift : 2 = 0;
  Fetch fetch : 3 = Fetch::kPlain;
  // A tile's epilogue runs among the next tile's products. It never changes a result.
  u8 pipelined : 1 = 0;

  bool operator==(const AccessKey&) const = default;
};

inline constexpr int kMostTileRows = 8;
inline constexpr int kMostTileColumns = 128;

// The rows and columns whose sums are in registers together, and what those sums begin with.
struct TileKey {
  u8 columns = 0;

  u8 rows : 4 = 0;
  u8 short_tiles : 1 = 0;  // Tiles of `rows` - 1 rows follow the tall ones.
  // Launch::block_columns may be less than `columns`, so that one kernel serves several widths.
  u8 trimmed : 1 = 0;
  u8 starts : 1 = 0;   // The sums begin with EpilogueArgs::starts.
  u8 partial : 1 = 0;  // KernelArgs::partial is added to them.

  bool operator==(const TileKey&) const = default;
};

enum class Bias : u8 {
  kNone,
  kAdded,       // y + biases[j], before any scale.
  kScaled,      // fma(biases[j], bias_scales[j], y), before the scale.
  kAfterScale,  // fma(y, scales[j], biases[j]).
};

enum class Bounds : u8 {
  kNone,
  kFloor,  // Floats: only `min`. Bytes: `min` is the zero point.
  kBoth,
};

enum class Residual : u8 {
  kNone,
  kAdded,       // Before the function.
  kMultiplied,  // After the bounds, for a gated layer.
};

// What a kernel does with a finished sum, in this order.
struct EpilogueKey {
  u8 row_terms : 1 = 0;
  u8 row_scales : 1 = 0;
  Bias bias : 2 = Bias::kNone;
  u8 scales : 1 = 0;
  u8 row_boosts : 1 = 0;
  Residual residual : 2 = Residual::kNone;

  ActivationFunction function : 3 = ActivationFunction::kNone;
  u8 caps : 1 = 0;  // A value may be too large to convert to int32.
  Bounds bounds : 2 = Bounds::kNone;
  Output output : 2 = Output::kInt32;

  bool operator==(const EpilogueKey&) const = default;
};

// One word without padding, so that finding a kernel takes one comparison. Compilers for Windows
// pad unless each field has a type of one byte and lies within one byte.
struct alignas(8) KernelKey {
  AccessKey access;
  TileKey tile;
  EpilogueKey epilogue;

  bool operator==(const KernelKey& other) const {
    // Part by part, as they were stored: one load of all three would wait for those stores.
    return std::bit_cast<u32>(access) == std::bit_cast<u32>(other.access) &&
           std::bit_cast<u16>(tile) == std::bit_cast<u16>(other.tile) &&
           std::bit_cast<u16>(epilogue) == std::bit_cast<u16>(other.epilogue);
  }
};
static_assert(sizeof(KernelKey) == sizeof(u64) &&
              std::has_unique_object_representations_v<KernelKey>);

[[gnu::always_inline]] constexpr int output_bytes(Output output) {
  return output == Output::kUint8 || output == Output::kInt8 ? 1 : 4;
}

// Whether an epilogue needs so few registers that AccessKey::pipelined may be set.
constexpr bool can_be_pipelined(EpilogueKey key) {
  return output_bytes(key.output) == 1 && key.scales && !key.row_scales && !key.row_boosts &&
         key.bias != Bias::kAfterScale && key.function == ActivationFunction::kNone && !key.caps;
}

[[gnu::always_inline]] constexpr int panel_columns(AccessKey access) {
  return access.panels == Panels::kWide ? 2 * kPanelColumns : kPanelColumns;
}

[[gnu::always_inline]] constexpr BlockFormat block_format(AccessKey access) {
  return {access.dot, access.float_scales != 0, access.zero_points != 0};
}

}  // namespace briskgemm
