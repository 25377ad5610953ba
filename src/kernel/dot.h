// The ways in which a kernel multiplies, and what each asks of its operands.
//
// The functions in this folder's headers are always inlined where *.simd.cc files use them, so that
// no wide build leaves a copy for the linker to pick.
#pragma once

#include <iterator>
#include <utility>

#include "base/numbers.h"

namespace briskgemm {

enum class Dot : u8 {
  // For int8 weights. A back end's choose_dots() says which are exact on which data.
  kBytes,   // Adds four products straight into 32 bits.
  kPairs,   // Adds pairs of products in 16 bits, then widens.
  kBurst2,  // Stays in 16 bits for 2, 4 or 8 steps.
  kBurst4,
  kBurst8,
  kWiden,    // Widens both operands to 16 bits.
  kWidened,  // The same, where A has been widened beforehand.
  // The same sums with half the multiplications, by Winograd's identity for inner products:
  //
  //   a0 * b0 + a1 * b1 = (a0 + b1) * (a1 + b0) - a0 * a1 - b0 * b1
  //
  // Over a whole row or column, the last two terms add up to its crossing, which is worked out
  // once. A launch covers one panel, which Backend::arrange() has widened.
  kCrossed,
  // Pairs that can't overflow, since each activation is its distance d from 128. Below 128 the
  // weight's bits are flipped, which gives -b - 1:
  //
  //   a * b = d * b  + 128 * b        if a = 128 + d
  //   a * b = d * ~b + 128 * b + d    if a = 128 - d
  //
  // The terms after the first are again worked out once for each column and row.
  kFolded,

  // Both operands are signed 16-bit numbers, two to a step, and the sums wrap.
  kWords,

  // One fused multiply-add for each weight.
  kFloat32,
  kFloat16,
  kBfloat16,

  // An exact integer sum for each chunk, which is scaled and added to a float.
  kInt4Blocks,
  kInt8Blocks,
};

// How A is held.
enum class AFormat : u8 {
  kBytes,  // Unsigned.
  kWords,  // 16 bits each. Bytes a0 to a3 of a step are widened to a0, a2, a1, a3.
  // A step's four distances from 128, and then four bytes that are 0xff for a value below 128.
  kFolded,
  kFloats,
  kChunks,  // Signed bytes, with a ChunkScale for every kChunkDepth.
};

// Bytes of A, and weights of a column, in a step of any dot of bytes.
inline constexpr int kStepDepth = 4;
// The depth that shares one scale of A where the weights are in blocks.
inline constexpr int kChunkDepth = 32;

struct DotTraits {
  Dot dot;
  AFormat a_format;
  u8 a_element_bytes;
  u8 weight_bits;
  u8 step_depth;
  bool float_sums;
  u8 scale_depth;  // The depth between scales, or 0 if there are none within a sum.
  u8 burst_steps;  // Steps that stay in 16 bits, or 0.
  bool widens;     // Multiplies the even and the odd bytes of a step apart, in 16 bits.
};

// clang-format off
constexpr DotTraits kDotTraits[] = {
    // dot             A                bytes bits step  floats scale burst widens
    {Dot::kBytes,      AFormat::kBytes,  1,   8,   4,    false, 0,    0,    false},
    {Dot::kPairs,      AFormat::kBytes,  1,   8,   4,    false, 0,    0,    false},
    {Dot::kBurst2,     AFormat::kBytes,  1,   8,   4,    false, 0,    2,    false},
    {Dot::kBurst4,     AFormat::kBytes,  1,   8,   4,    false, 0,    4,    false},
    {Dot::kBurst8,     AFormat::kBytes,  1,   8,   4,    false, 0,    8,    false},
    {Dot::kWiden,      AFormat::kBytes,  1,   8,   4,    false, 0,    0,    true},
    {Dot::kWidened,    AFormat::kWords,  2,   8,   4,    false, 0,    0,    true},
    {Dot::kCrossed,    AFormat::kWords,  2,   8,   4,    false, 0,    0,    true},
    {Dot::kFolded,     AFormat::kFolded, 2,   8,   4,    false, 0,    0,    false},
    {Dot::kWords,      AFormat::kWords,  2,   16,  2,    false, 0,    0,    false},
    {Dot::kFloat32,    AFormat::kFloats, 4,   32,  1,    true,  0,    0,    false},
    {Dot::kFloat16,    AFormat::kFloats, 4,   16,  1,    true,  0,    0,    false},
    {Dot::kBfloat16,   AFormat::kFloats, 4,   16,  1,    true,  0,    0,    false},
    {Dot::kInt4Blocks, AFormat::kChunks, 1,   4,   4,    true,  32,   0,    false},
    {Dot::kInt8Blocks, AFormat::kChunks, 1,   8,   4,    true,  32,   0,    false},
};
// clang-format on

[[gnu::always_inline]] constexpr const DotTraits& traits(Dot dot) {
  return kDotTraits[std::to_underlying(dot)];
}

static_assert(
    [] {
      for (const DotTraits& row : kDotTraits) {
        if (&traits(row.dot) != &row) return false;
      }
      return true;
    }(),
    "kDotTraits has a row for each Dot, in the same order");

[[gnu::always_inline]] constexpr bool has_blocks(Dot dot) { return traits(dot).scale_depth != 0; }

[[gnu::always_inline]] constexpr int a_step_bytes(Dot dot) {
  return traits(dot).step_depth * traits(dot).a_element_bytes;
}

// Of one column.
[[gnu::always_inline]] constexpr int weight_step_bytes(Dot dot) {
  return traits(dot).step_depth * traits(dot).weight_bits / 8;
}

// A burst of `burst_steps` needs a run of this many steps to repay setting it up.
constexpr i64 least_steps_for_burst(int burst_steps) {
  return burst_steps > 1 ? 4 * burst_steps : 0;
}

}  // namespace briskgemm
