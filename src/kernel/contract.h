// The contract that generated and portable kernels share.
//
// A launch covers `rows` rows of `blocks` blocks of columns, each one tile wide. For row i and
// column j:
//
//   sum = starts[j] + partial[i][j]      (floats: partial_scale * partial[i][j], or else starts[j])
//   for each tap, for each step of its run:
//     sum += dot(a + a_rows[i] + tap.offset + step, the next step of column j of B)
//   c[c_rows[i]][j] = epilogue(sum)
//
// The products of Dot::kCrossed and Dot::kFolded come out too large, so they subtract their excess.
// With block weights, each chunk's products are first added up exactly, as the integer x. Then
// sum = fma(float(x) * the chunk's scale, the block's scale, sum).
//
// The epilogue has the steps that its key names, each rounded to float:
//
//   x = sum - row_terms[i] * factors[j]                in wrapping int32; kInt32 ends here
//   y = float(x) * row_scales[i]
//   y = y * (scales[j] * row_boosts[i])                with the bias before or after, as Bias says
//   y = function(fma(residual - zero point, residual_scale, y))
//   floats: clamp(y, min, max) * residual
//   bytes:  clamp(rne(y * after_function_scale) + zero point, min, max)
//
// A kernel reads whole panels of B. One that widens also reads the byte before them, which is part
// of the stored header. Of A it reads only the runs. Of all
// arrays with an entry for each column but column_excess, it touches only those of its own columns.
#pragma once

#include "kernel/key.h"

namespace briskgemm {

// A place in each row of A from which a kernel reads a run of steps. A product has one; a
// convolution has one for each part of its filter.
struct Tap {
  i64 offset;
  u32 mask = 0x01010101;  // 1 in each byte of a step that counts in the row's sum.
  i32 skipped_steps;      // For Reading::kShared: the steps of B to pass over before the run.
};
inline constexpr Tap kOnlyTap{};  // That of a product.

inline constexpr int kMarginBytes = 64;

// The epilogue's operands that are the same for every row. A layer makes them once.
struct EpilogueArgs {
  // One entry for each column.
  const void* starts;  // Of the type of the sums.
  const i32* factors;
  const float* scales;
  const float* biases;
  const float* bias_scales;

  float residual_scale;
  i32 residual_zero_point;
  float slope;
  float after_function_scale;

  // Of a float output.
  float min;
  float max;
  // Of a byte output: in unsigned terms also for a signed one, and repeated to fill 32 bits.
  u32 zero_point_words;
  u32 min_bytes;
  u32 max_bytes;
};

// Of a sliding kernel. Its taps are the offsets of image lines, and a_rows are the offsets along a
// line of each pixel's first filter column. The taps end before the lines that
// AccessKey::last_lines counts, which follow them in the same array.
struct SlidingArgs {
  i64 column_bytes;   // From one filter column to the next.
  i64 line_bytes;     // An offset outside [0, line_bytes) reads padding.
  u32 padding_bytes;  // Unsigned, and repeated to fill 32 bits.
};

// Only the fields that the key calls for need to be set. Pointers are those of column 0.
struct KernelArgs {
  const u8* a;
  const i64* a_rows;
  const Tap* taps;
  const Tap* taps_end;
  // The length of a run. If it ends within a step, the kernel reads that step's bytes together with
  // earlier ones, so three must be readable before it; for Reading::kAlongDepth, it must be
  // kMarginBytes long, or have so many readable bytes before it.
  i64 run_bytes;
  i64 chunk_scales_offset;  // From a row of AFormat::kChunks to its first ChunkScale.
  SlidingArgs sliding;

  const u8* b;
  const u8* b_end;  // Of all the packed weights. No prefetch of the next block passes it.
  i64 panel_bytes;
  i64 b_stride_bytes;    // Of a plain matrix.
  i64 block_chunks;      // The chunks in a whole block of block weights.
  const u8* arranged_b;  // What Backend::arrange() made of B, if it has anything to make.

  const u8* partial;
  i64 partial_row_bytes;
  float partial_scale;

  const EpilogueArgs* epilogue;
  i64 epilogue_column;  // The entry of column 0 in the epilogue's arrays.
  const i32* row_terms;
  const float* row_scales;
  const float* row_boosts;
  // What the products of Dot::kCrossed and Dot::kFolded come out too large by. The columns' entries
  // fill whole panels, and those of Dot::kCrossed are part of `arranged_b`.
  const i32* row_excess;
  const i32* column_excess;

  u8* c;
  const i64* c_rows;
  i64 residual_offset;  // From an element of C to its residual.

  // The kernel's own, and the only part that it changes. With it, generated code needs no stack
  // frame, so debuggers and profilers find its caller.
  alignas(64) u8 workspace[2688];
};

// One call of a kernel.
struct Launch {
  KernelKey key;
  i64 rows = 0;
  i64 tall_rows = 0;     // Those in tiles of the key's full height.
  i64 first_column = 0;  // A multiple of 16.
  i64 blocks = 0;        // At least 1.
  // In C, blocks are this far apart. In B, each starts at the next multiple of 16 columns, as the
  // groups of a grouped product do.
  i64 block_columns = 0;
  i64 a_block_bytes = 0;  // How far A moves on from block to block, besides a_column_bytes().
};

// On x86-64, kernels follow System V's calling convention even where the system has another, so
// that the same code is generated everywhere.
#ifdef __x86_64__
#define BRISKGEMM_KERNEL_CONVENTION __attribute__((sysv_abi))
#else
#define BRISKGEMM_KERNEL_CONVENTION
#endif

using Kernel = void(BRISKGEMM_KERNEL_CONVENTION*)(KernelArgs& args, const Launch& launch);

// Far outside a byte's range, whatever the zero point, and safe to convert.
inline constexpr float kConversionCap = 0x1p20F;

}  // namespace briskgemm
