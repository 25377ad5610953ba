#include "kernel/x86/arrange.h"

#include <cstring>

#include "kernel/target.h"
#include "kernel/x86/tiles.h"
#include "simd/transpose.h"

namespace briskgemm::x86 {
namespace {

i64 stored_bytes(const StoredPanels& b) {
  return ceil_div(b.columns, kPanelColumns) * b.panel_bytes;
}

// Of the tiles that cover `columns`, the first so many transpose their weights.
i64 transposed_tiles(AccessKey access, i64 columns) {
  const Isa& isa = isa_of(access.target);
  if (!transposes_b(access, vectors_for(isa, tile_columns(access, kMostTileRows)))) return 0;
  return ceil_div(columns, isa.lanes) / kTransposedVectors;
}

i64 column_pitch(const StoredPanels& b) {
  return std::ssize(b.runs) * round_up(b.depth, kLineBytes);
}

void lay_along_depth(Target target, const StoredPanels& b, u8* to) {
  const i64 pitch = column_pitch(b);
  const i64 steps = ceil_div(b.depth, kStepDepth);
  const i64 vector_bytes = isa_of(target).lanes * i64{kStepDepth};
  const i64 tail = b.depth & (vector_bytes - 1);
  const u8* from = b.data;
  u8* columns = to + kLineBytes;
  for (const Tap& run : b.runs) {
    from += i64{run.skipped_steps} * kPanelStepBytes;
    simd_ops<TransposeOps>(target).dwords(steps, b.columns, from, kPanelStepBytes, columns, pitch);
    if (tail != 0) {
      for (i64 j = 0; j < b.columns; ++j) {
        u8* const last_vector = columns + j * pitch + b.depth - tail;
        std::memmove(last_vector + vector_bytes - tail, last_vector, tail);
        std::memset(last_vector, 0, vector_bytes - tail);
      }
    }
    from += steps * kPanelStepBytes;
    columns += round_up(b.depth, vector_bytes);
  }
}

void widen_runs(const ArrangeOps& ops, const StoredPanels& b, u8* to) {
  const i64 steps = b.depth / kStepDepth;
  i32 crossings[kPanelColumns] = {};
  const u8* from = b.data;
  u8* widened = to + kLineBytes;
  for (const Tap& run : b.runs) {
    from += i64{run.skipped_steps} * kPanelStepBytes;
    ops.widen(from, steps, widened, crossings);
    from += steps * kPanelStepBytes;
    widened += 2 * steps * kPanelStepBytes;
  }
  std::memcpy(to, crossings, sizeof crossings);
}

}  // namespace

i64 arranged_bytes(AccessKey access, const StoredPanels& b) {
  if (access.dot == Dot::kCrossed) {
    return kLineBytes + std::ssize(b.runs) * b.depth * kPanelColumns * 2;
  }
  if (access.reading == Reading::kAlongDepth) {
    return kLineBytes + b.columns * column_pitch(b);
  }
  if (widens_b(access)) return 2 * stored_bytes(b);
  return transposed_tiles(access, b.columns) > 0 ? stored_bytes(b) : 0;
}

void arrange(AccessKey access, const StoredPanels& b, u8* to) {
  if (access.reading == Reading::kAlongDepth) return lay_along_depth(access.target, b, to);
  const ArrangeOps& ops = simd_ops<ArrangeOps>(access.target);
  if (access.dot == Dot::kCrossed) return widen_runs(ops, b, to);
  if (widens_b(access)) {
    i32 unused[kPanelColumns] = {};
    return ops.widen(b.data, stored_bytes(b) / kPanelStepBytes, to, unused);
  }

  // A narrower last tile reads the stored panels.
  const int tile_panels = kTransposedVectors * isa_of(access.target).lanes / kPanelColumns;
  const i64 tile_bytes = tile_panels * b.panel_bytes;
  for (i64 tile = 0; tile < transposed_tiles(access, b.columns); ++tile) {
    ops.transpose(b.data + tile * tile_bytes, b.panel_bytes, to + tile * tile_bytes);
  }
}

}  // namespace briskgemm::x86
