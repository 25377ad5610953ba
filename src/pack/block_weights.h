// Packs weights into the layout of kernel/block_layout.h, a panel at a time, and reads them back.
// A plain matrix holds one column after another, each of `depth` weights.
#pragma once

#include "kernel/block_layout.h"

namespace briskgemm {

struct BlockWeightsShape {
  BlockFormat format;
  i64 depth;
  i64 block_chunks;  // The chunks in a whole block.

  i64 chunks() const { return ceil_div(depth, kChunkDepth); }
  i64 blocks() const { return ceil_div(chunks(), block_chunks); }
  i64 panel_bytes() const { return format.panel_bytes(depth, block_chunks); }
};

// The columns of one panel. The format must hold each value and each scale exactly.
struct PlainBlocks {
  i64 columns;
  const i8* values;
  const float* scales;    // One for each block of each column.
  const i8* zero_points;  // Likewise, if the format has them.
};

void pack_block_panel(const BlockWeightsShape& shape, const PlainBlocks& plain, u8* panel);

// Chooses the scales for finite weights, in blocks of one chunk and without zero points. Gives up
// and returns false if the format's scales are FP16 and one is too large or too small for that.
bool quantize_block_panel(const BlockWeightsShape& shape, i64 columns, const float* plain,
                          u8* panel);

// `column` is counted over all panels.
void read_block_column(const BlockWeightsShape& shape, const u8* panels, i64 column, float* to);

// These work on one chunk of a panel. `values` is its steps, with a signed byte for each weight.
struct BlockWeightOps {
  // `weights` has a row of kBlockPanelColumns for each place along the depth. Returns as
  // quantize_block_panel() does.
  bool (*quantize)(BlockFormat format, const float* weights, float* scales, i8* values);
  void (*encode)(BlockFormat format, const i8* values, u8* chunk);

  static const BlockWeightOps kBaseline, kAvx2, kAvx512;
};

}  // namespace briskgemm
