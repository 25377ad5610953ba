// Gives each output channel of a convolution with small groups the step that it multiplies.
#pragma once

#include "base/numbers.h"

namespace briskgemm {

struct PixelBytes {
  const u8* data;
  i64 count;
  i64 pitch;
};

struct SpreadOps {
  // For each pixel, appends the steps at its bytes sources[0], sources[1], ... to `to`. `count` is
  // whole panels, each with ascending sources. May read 128 bytes from a source on.
  void (*spread)(const PixelBytes& from, const i32* sources, i64 count, u8* to);

  static const SpreadOps kBaseline, kAvx2, kAvx512;
};

}  // namespace briskgemm
