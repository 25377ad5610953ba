#include "pack/plain_weights.h"

#include <algorithm>
#include <cstring>

#include "kernel/target.h"
#include "pack/bytes.h"
#include "simd/transpose.h"

namespace briskgemm {

void copy_to_panels(const PlainPiece& piece, Target target, u8* to) {
  if (!piece.transposed) {
    const ByteRuns rows{piece.data, piece.depth, piece.columns * piece.element_bytes,
                        piece.stride_bytes};
    return simd_ops<ByteOps>(target).copy_to_panels(rows, to, piece.panel_bytes());
  }
  const auto transpose = simd_ops<TransposeOps>(target).of_size(piece.element_bytes);
  const i64 width = piece.panel_columns();
  for (i64 first = 0; first < piece.columns; first += width, to += piece.panel_bytes()) {
    const i64 columns = std::min(width, piece.columns - first);
    if (columns < width) std::memset(to, 0, piece.panel_bytes());
    transpose(columns, piece.depth, piece.data + first * piece.stride_bytes, piece.stride_bytes, to,
              kPanelStepBytes);
  }
}

}  // namespace briskgemm
