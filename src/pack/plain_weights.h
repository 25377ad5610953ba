// Copies a piece of a plain matrix of floats into panels, in the format that it has.
#pragma once

#include "kernel/key.h"

namespace briskgemm {

struct PlainPiece {
  const u8* data;  // Its first element.
  i64 stride_bytes;
  bool transposed;  // The matrix is columns x depth.
  int element_bytes;
  i64 depth;
  i64 columns;

  // A step of a panel fills a cache line.
  Panels panels() const { return element_bytes == 4 ? Panels::kNarrow : Panels::kWide; }
  i64 panel_columns() const { return kPanelStepBytes / element_bytes; }
  // The spare line keeps the panels of a tile out of each other's cache sets.
  i64 panel_bytes() const { return (depth + 1) * kPanelStepBytes; }
  i64 copy_bytes() const { return ceil_div(columns, panel_columns()) * panel_bytes(); }
};

void copy_to_panels(const PlainPiece& piece, Target target, u8* to);

}  // namespace briskgemm
