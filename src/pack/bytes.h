// Vector loops that arrange and measure bytes for the kernels.
#pragma once

#include "kernel/contract.h"

namespace briskgemm {

// `count` runs of `width` bytes, each `pitch` bytes after the one before.
struct ByteRuns {
  const u8* data;
  i64 count;
  i64 width;
  i64 pitch;
};

// Four series of runs of the same shape.
struct FourRuns {
  const u8* data[kStepDepth];
  i64 pitch[kStepDepth];
  i64 count;
  i64 width;
};

struct ByteOps {
  void (*fill)(u8* to, i64 count, i64 width, i64 pitch, u8 value);
  // Copies each run, XORed with `flip`.
  void (*copy)(const ByteRuns& from, u8* to, i64 to_pitch, u8 flip);
  // Cuts each run into pieces of 64 bytes, the last padded with zeros. Piece p of run r goes to
  // to + p * panel_bytes + r * 64.
  void (*copy_to_panels)(const ByteRuns& from, u8* to, i64 panel_bytes);

  // Makes step i of a run from byte i of each series. Pads each run of steps with zeros to a whole
  // panel.
  void (*interleave)(const FourRuns& from, u8* to, i64 to_pitch);

  // Writes each run in the form of AFormat::kWords, padded with zeros to up to 64 bytes.
  void (*widen)(const ByteRuns& from, u8* to, i64 to_pitch);

  // The largest byte, or any byte above `enough`.
  u8 (*largest)(const ByteRuns& from, u8 enough);

  // sums[i] = the sum of `width` bytes at a + rows[i] + offset, over all taps, of the bytes
  // under their masks. It reads at least a step of each.
  void (*sum_rows)(const u8* a, const i64* rows, i64 count, const Tap* taps, const Tap* taps_end,
                   i64 width, i32* sums);

  // The same for rows of AFormat::kWords, and their crossings as Dot::kCrossed defines them.
  void (*cross_rows)(const u8* a, const i64* rows, i64 count, const Tap* taps, const Tap* taps_end,
                     i64 width, i32* crossings);

  // Raises sums[s][0] to the greatest sum of the positive weights that meet in a 16-bit lane over
  // 2^s steps, and sums[s][1] to that of the negative weights' sizes.
  void (*bound_lanes)(const u8* panel, i64 steps, i32 (&sums)[4][2]);

  static const ByteOps kBaseline, kAvx2, kAvx512;
};

}  // namespace briskgemm
