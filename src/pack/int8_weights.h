// Packed int8 weights, as the engine sees them.
#pragma once

#include "briskgemm/detail/int8_weights.h"
#include "kernel/contract.h"

namespace briskgemm {

using detail::Int8Layout;
using detail::Int8Shape;
using detail::Int8Weights;

inline bool same_shape(const Int8Shape& a, const Int8Shape& b) {
  return a.depth == b.depth && a.columns == b.columns && a.groups == b.groups;
}

inline i64 panel_bytes(const Int8Shape& shape) {
  return ceil_div(shape.depth, kStepDepth) * kPanelStepBytes;
}

inline i64 group_panels(const Int8Shape& shape) { return ceil_div(shape.columns, kPanelColumns); }

// Panels are counted over all groups.
inline const u8* panel_at(const Int8Weights& weights, i64 panel) {
  return reinterpret_cast<const u8*>(weights.panels) + panel * panel_bytes(weights.shape);
}

inline i64 first_column(const Int8Shape& shape, i64 panel) {
  return panel / group_panels(shape) * shape.columns + panel % group_panels(shape) * kPanelColumns;
}

// Throws if a sum of `depth` products could overflow.
void check_depth(const char* where, i64 depth);

}  // namespace briskgemm
