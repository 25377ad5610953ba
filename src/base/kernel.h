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
#include "briskgemm/target.h"
#include "fbgemm/detail/epilogue.h"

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

[[gnu::always_inline]] constexpr const Machine& machine_of(Target target) {
  return kMachines[static_cast<int>(target)];
}

// How a step multiplies. gemm/dot_choice.h says when each integer sequence is exact.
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
};

enum class Bias : u8 { kNone, kAdded, kScaled };

enum class Bounds : u8 {
  kNone,
  kFloor,  // Floats: only `min`. Bytes: `min` is the zero point.
  kBoth,
};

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
  Reading reading : 2 = Reading::kShared;
  u8 streams : 1 = 0;  // B is likely to come from beyond the core's own caches.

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
  u32 unused : 27 = 0;

  bool operator==(const KernelKey&) const = default;
};
static_assert(sizeof(KernelKey) == sizeof(u64));

[[gnu::always_inline]] constexpr int panel_columns(KernelKey key) {
  return key.wide_panels ? 2 * kPanelColumns : kPanelColumns;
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
  u32 mask;  // 1 in each byte of the step that belongs to the kernel window.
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

  float beta;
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
