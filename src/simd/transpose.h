#pragma once

#include "base/numbers.h"

namespace briskgemm {

struct TransposeOps {
  // Transposes a rows x columns matrix. Pointers and strides need no alignment. Only the
  // matrices' own elements are read and written.
  using Transpose = void (*)(i64 rows, i64 columns, const void* from, i64 from_stride_bytes,
                             void* to, i64 to_stride_bytes);
  Transpose bytes;
  Transpose words;   // 16-bit elements.
  Transpose dwords;  // 32-bit elements.

  [[nodiscard]] Transpose of_size(int element_bytes) const {
    if (element_bytes == 4) return dwords;
    return element_bytes == 2 ? words : bytes;
  }

  static const TransposeOps kBaseline, kAvx2, kAvx512;
};

}  // namespace briskgemm
