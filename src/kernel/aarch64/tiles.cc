#include "kernel/aarch64/tiles.h"

#include <algorithm>

namespace briskgemm::aarch64 {
namespace {

// This leaves the epilogue its registers.
constexpr int kMostSums = 24;
constexpr int kWideTileColumns = 2 * kPanelColumns;

// The most rows, if each takes `sums` registers for sums and `others` for operands. `fixed_sums`
// and `fixed_others` don't depend on the rows.
constexpr int rows_within(int sums, int others, int fixed_sums, int fixed_others) {
  const int by_sums = (kMostSums - fixed_sums) / sums;
  const int by_all = (kVectorRegisters - fixed_sums - fixed_others) / (sums + others);
  return std::min({by_sums, by_all, kMostTileRows});
}

int rows_that_fit(AccessKey access, int vectors) {
  const int operand = operand_registers(access);
  const int excess = flips_a(access) ? vectors : 0;
  switch (access.reading) {
    case Reading::kOwnLane:
    case Reading::kOwnLaneSummed: {
      // A whole step of weights, one vector of A, the mask and a constant.
      const int sums = access.reading == Reading::kOwnLaneSummed ? 2 * vectors : vectors;
      return rows_within(sums, 0, excess, (vectors + 1) * operand + 2);
    }
    case Reading::kSlidingRows:
      // Four lines, one more to interleave them, and A and the weights with their constants.
      return rows_within(vectors, 0, 0, 4 + 3 * operand + 1);
    case Reading::kSlidingGroups:
      // A pixel for each row, a vector of weights and its constants.
      return rows_within(vectors, operand, 0, 2 * operand);
    default:
      // Each row's steps, one vector of weights and a constant.
      return rows_within(vectors, operand, excess, operand + 1);
  }
}

// Each row holds a chunk, its ChunkScale and a sum.
int block_tile_rows(AccessKey access) { return method_of(access) == Method::kWidening ? 4 : 6; }

}  // namespace

int tile_columns(AccessKey access, i64 rows) {
  if (has_blocks(access.dot)) return kBlockPanelColumns;
  // So few rows need more columns to keep the multipliers busy.
  const bool few = access.reading == Reading::kShared &&
                   rows <= rows_that_fit(access, vectors_for(kWideTileColumns));
  return few ? kWideTileColumns : kPanelColumns;
}

TileKey tallest_tile(AccessKey access, i64 /*rows*/, int columns) {
  // Converting weights competes with multiplying, so those tiles are as tall as any can be.
  int rows = kMostTileRows;
  if (has_blocks(access.dot)) {
    rows = block_tile_rows(access);
  } else if (!converts_weights(access)) {
    rows = rows_that_fit(access, vectors_for(columns));
  }
  return {.columns = static_cast<u8>(columns), .rows = static_cast<u8>(rows)};
}

int pass_vectors(AccessKey access, int rows, int vectors) {
  return converts_weights(access) && rows > rows_that_fit(access, vectors) ? 2 : vectors;
}

}  // namespace briskgemm::aarch64
