// The contract that generated and portable kernels share.
//
// A kernel covers `blocks` column blocks of `rows` rows. For row i and column j of a block:
//
//   sum = columns.start[j] + partial[i][j]                     (floats: beta * partial[i][j])
//   for each tap, for each step of the run:
//     sum += dot(a + a_rows[i] + tap.offset + step, the next step of B)
//   c[c_rows[i]][j] = epilogue(sum - row_terms[i] * columns.factor[j])
//
// A step is four bytes of A against four int8 weights, or one float against one float weight. B is
// a series of panels; a panel holds its 16 (or 32) columns side by side, step after step, padded
// with zeros. A kernel reads whole panels and the byte before them. Of A it reads only the runs,
// and of the partial sums, the residual and C only the block's own columns.
#pragma once

#include <bit>

#include "base/numbers.h"
#include "briskgemm/detail/epilogue.h"
#include "briskgemm/target.h"

namespace briskgemm {

using detail::Output;

inline constexpr int kPanelColumns = 16;
inline constexpr int kStepDepth = 4;
inline constexpr int kPanelStepBytes = kPanelColumns * kStepDepth;
// Each row of a tile takes a general register.
inline constexpr int kMostTileRows = 8;
inline constexpr int kMostTileVectors = 8;

// What the generator and the planner know about a target.
struct Machine {
  int lanes;  // 32-bit lanes in a vector.
  int registers;
  bool evex;  // AVX-512 encodings, and so masks.
  bool vnni;
};

constexpr Machine kMachines[] = {
    {16, 32, true, true},   // Portable: its sums are exact, and it takes any tile.
    {8, 16, false, false},  // AVX2
    {8, 16, false, true},   // AVX-VNNI
    {8, 32, true, false},   // AVX-512 at 256 bits
    {16, 32, true, false},  // AVX-512
    {8, 32, true, true},    // AVX-512 VNNI at 256 bits
    {16, 32, true, true},   // AVX-512 VNNI
};

static_assert(std::size(kMachines) == kAllTargets.size() && kAllTargets.size() <= 1 << 3,
              "KernelKey::target has three bits");

[[gnu::always_inline]] constexpr const Machine& machine_of(Target target) {
  return kMachines[static_cast<int>(target)];
}

// How a step multiplies. engine/dot_choice.h says when each integer sequence is exact.
enum class Dot : u8 {
  kVnni,
  kPairs,   // Adds pairs of products in 16 bits, then widens.
  kBurst2,  // Stays in 16 bits for 2, 4 or 8 steps.
  kBurst4,
  kBurst8,
  kWiden,    // Widens both operands to 16 bits.
  kWidened,  // The same, where A already holds each step as 16-bit a0, a2, a1, a3.
  kFloat32,
  kFloat16,
  kBfloat16,
};

[[gnu::always_inline]] constexpr bool is_float(Dot dot) { return dot >= Dot::kFloat32; }

[[gnu::always_inline]] constexpr bool widens(Dot dot) {
  return dot == Dot::kWiden || dot == Dot::kWidened;
}

[[gnu::always_inline]] constexpr int weight_bytes(Dot dot) {
  return dot > Dot::kFloat32 ? 2 : 4;  // Of one column in one step.
}

[[gnu::always_inline]] constexpr int output_bytes(Output output) {
  return output == Output::kUint8 || output == Output::kInt8 ? 1 : 4;
}

// Which bytes of A a column multiplies.
enum class Reading : u8 {
  kShared,         // All columns of a row read the same step.
  kOwnLane,        // Column j reads 4 * j bytes further on. A run is one step.
  kOwnLaneSummed,  // The same, and the sum of the bytes under Tap::mask replaces row_terms[i].
  // The rest are for generated kernels only.
  //
  // For up to four columns. A step is a whole vector of A, and each column is a panel of plain
  // bytes. A last, partial step reads the run's last vector, and its weights are placed to match.
  kAlongDepth,
  // A tap is an image line, a_rows are offsets along it, and kernel columns
  // are run_bytes apart; outside [0, line_bytes) they read padding. Column j reads byte j of a
  // pixel in four lines, or the bytes of its group in one.
  kSlidingRows,
  kSlidingGroups,
};

[[gnu::always_inline]] constexpr bool slides(Reading reading) {
  return reading >= Reading::kSlidingRows;
}

[[gnu::always_inline]] constexpr bool has_runs(Reading reading) {
  return reading == Reading::kShared || reading == Reading::kAlongDepth;
}

// How far into A each column moves.
[[gnu::always_inline]] constexpr int a_column_bytes(Reading reading) {
  return has_runs(reading) ? 0 : slides(reading) ? 1 : kStepDepth;
}

inline constexpr int kMostSlidingColumns = 15;
inline constexpr int kMostSlidingStride = 3;
// Vector registers that a sliding tile leaves for arranging its input.
inline constexpr int kSlidingRegisters = 8;

// How a kernel brings in a B that is too large to wait in L1.
enum class Fetch : u8 {
  kPlain,
  // For a single tile of rows. Block n takes panels n, n + blocks, n + 2 * blocks and so on, so
  // that each is one long stream for the hardware prefetcher.
  kStreams,
  kLongStreams,  // The same, and prefetches along each.
  // The first tiles of a block prefetch the next block, and every tile its own part of C.
  kAhead,
};

enum class Bias : u8 { kNone, kAdded, kScaled };

enum class Bounds : u8 {
  kNone,
  kFloor,  // Floats: only `min`. Bytes: `min` is the zero point.
  kBoth,
};

// A wider tile has no register left for Fetch::kAhead.
inline constexpr int kMostAheadPanels = 4;

[[gnu::always_inline]] constexpr bool has_streams(Fetch fetch) {
  return fetch == Fetch::kStreams || fetch == Fetch::kLongStreams;
}

// All that is fixed when a kernel is generated. No size or stride is, so the set of keys is finite.
struct KernelKey {
  Target target : 3 = Target::kPortable;
  Dot dot : 4 = Dot::kVnni;
  u8 wide_panels : 1 = 0;  // 32 columns in a panel.

  u8 rows : 4 = 0;
  u8 vectors : 4 = 0;

  // Nonzero if the last vector has fewer columns than lanes: that count, or with masks just 1.
  u8 ragged : 4 = 0;
  u8 short_tiles : 1 = 0;  // Tiles of `rows` - 1 rows follow the tall ones.
  Reading reading : 3 = Reading::kShared;

  Output output : 2 = Output::kInt32;
  Bias bias : 2 = Bias::kNone;  // Of a byte output.
  Bounds bounds : 2 = Bounds::kNone;
  u8 caps : 1 = 0;  // A value may be too large to convert to int32.
  u8 gelu : 1 = 0;

  u8 starts : 1 = 0;
  u8 partial : 1 = 0;
  u8 row_terms : 1 = 0;
  u8 row_scales : 1 = 0;
  u8 residual : 1 = 0;
  Fetch fetch : 2 = Fetch::kPlain;
  u8 unused_bit : 1 = 0;

  // Of a sliding kernel.
  u8 kernel_columns : 4 = 0;
  u8 stride : 4 = 0;  // In kernel columns.
  // Rows: the kernel's rows % 4, plus 4 if it has four or more. Groups: the steps in a group.
  u8 line_shape = 0;
  u8 unused = 0;

  bool operator==(const KernelKey&) const = default;
};
static_assert(sizeof(KernelKey) == sizeof(u64));

// Adds fields that are still 0 in `key`. On the hot path this beats assigning to bit-fields, for
// which compilers take the whole key apart.
[[gnu::always_inline]] inline KernelKey operator|(KernelKey key, KernelKey fields) {
  return __builtin_bit_cast(KernelKey,
                            __builtin_bit_cast(u64, key) | __builtin_bit_cast(u64, fields));
}

[[gnu::always_inline]] constexpr int panel_columns(KernelKey key) {
  return key.wide_panels ? 2 * kPanelColumns : kPanelColumns;
}

// Whether the kernel takes a step of a panel as its even weights in 16 bits, then its odd ones.
[[gnu::always_inline]] constexpr bool widens_b(KernelKey key) {
  return slides(key.reading) && widens(key.dot);
}

// Whether the kernel takes each step of its four vectors of B transposed within 128-bit lanes, so
// that they can share one arrangement of the input.
[[gnu::always_inline]] constexpr bool transposes_b(KernelKey key) {
  return key.reading == Reading::kSlidingGroups && key.vectors == 4 && !widens(key.dot);
}

[[gnu::always_inline]] constexpr int panel_step_bytes(KernelKey key) {
  return panel_columns(key) * weight_bytes(key.dot) * (widens_b(key) ? 2 : 1);
}

[[gnu::always_inline]] constexpr int tile_panels(KernelKey key) {
  return static_cast<int>(ceil_div(key.vectors * machine_of(key.target).lanes, panel_columns(key)));
}

[[gnu::always_inline]] constexpr bool reads_columns(KernelKey key) {
  return key.starts || key.row_terms || (key.output != Output::kInt32 && !is_float(key.dot));
}

// The epilogue's constants for one panel of 16 columns.
struct alignas(64) ColumnPanel {
  i32 start[kPanelColumns];  // A float's bits, for a float dot.
  i32 factor[kPanelColumns];
  float scale[kPanelColumns];
  float bias[kPanelColumns];
  float bias_scale[kPanelColumns];  // Only for Bias::kScaled.
};

struct Tap {
  i64 offset;
  u32 mask;           // 1 in each byte of the step that belongs to the kernel window.
  i32 skipped_steps;  // Of B, before a run.
};

// A kernel leaves a, b, columns, partial and c pointing past the blocks that it covered. Only the
// fields that the key calls for need to be set.
struct KernelArgs {
  const u8* a;
  const i64* a_rows;
  i64 a_block_bytes;
  const Tap* taps;
  const Tap* taps_end;
  i64 run_bytes;  // Of whole steps.
  // If a run ends with n = 1 to 3 more bytes: 32 - 8 * n, else 0. The kernel then reads the run's
  // last four bytes and shifts them, so such a run must be longer than four bytes.
  alignas(16) i64 tail_shift;

  i64 line_bytes;

  const u8* b;
  i64 panel_bytes;
  const ColumnPanel* columns;

  const u8* partial;
  i64 partial_row_bytes;
  u8* c;
  const i64* c_rows;
  i64 residual_offset;  // From c.
  const i32* row_terms;
  const float* row_scales;

  i64 blocks;
  i64 block_columns;
  i64 rows;
  i64 tall_rows;  // Those in tiles of the key's full height.
  i64 row;        // The kernel's own counter.

  i64 stream_panels;  // For Fetch::kStreams: `blocks` as it was.

  float beta;
  u32 padding_bytes;
  float min, max;
  float residual_scale;
  i32 residual_zero_point;
  float after_gelu_scale;
  // In unsigned terms also for a signed output, and repeated to fill 32 bits.
  u32 zero_point_words, min_bytes, max_bytes;
};

using Kernel = void (*)(KernelArgs* args, KernelKey key);

// gelu(x) = max(x, 0) - t * p(t)^8 with t = min(|x|, kGeluReach), where p approximates the eighth
// root of the normal distribution's tail. Highest power first.
inline constexpr float kGeluReach = 6;
constexpr float kGeluPolynomial[] = {-0.00019094348F, 0.00193963724F, -0.00110814883F,
                                     -0.0317216367F,  -0.091490984F,  0.917003453F};

// Far outside a byte's range, whatever the zero point, and safe to convert.
inline constexpr float kConversionCap = 0x1p20F;

}  // namespace briskgemm
