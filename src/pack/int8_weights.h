// Packed int8 weights, as the engine sees them.
#pragma once

#include <functional>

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

namespace detail {

// Gives `count` columns from `first` on, one after another.
using PanelSource = std::function<const i8*(i64 first, i64 count)>;

// As pack_weights(), for one group whose plain matrix never exists as a whole.
void pack_weights_by_panel(const Int8Shape& shape, const PanelSource& source, void* to);

}  // namespace detail
}  // namespace briskgemm
