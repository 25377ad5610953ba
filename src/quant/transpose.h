#pragma once

#include "base/numbers.h"

namespace briskgemm {

struct TransposeOps {
  // Transposes a rows x columns matrix. Pointers and strides need no alignment.
  using Transpose = void (*)(i64 rows, i64 columns, const void* from, i64 from_stride_bytes,
                             void* to, i64 to_stride_bytes);
  Transpose bytes;
  Transpose words;   // 16-bit elements.
  Transpose dwords;  // 32-bit elements.

  static const TransposeOps kBaseline, kAvx2, kAvx512;
};

}  // namespace briskgemm
