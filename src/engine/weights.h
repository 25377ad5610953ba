// The right operand of a product, in any format.
#pragma once

#include <algorithm>

#include "briskgemm/detail/float_weights.h"
#include "kernel/key.h"
#include "pack/int8_weights.h"

namespace briskgemm {

using detail::FloatFormat;
using detail::FloatWeights;

// A view of B. The functions below make one.
struct Weights {
  enum class Order : u8 {
    kPanels,
    kRows,     // A plain matrix of floats, depth x columns.
    kColumns,  // A plain matrix of floats, columns x depth.
  };

  const u8* data;
  int depth;    // Of one group.
  int columns;  // Of one group.
  int groups = 1;
  Order order = Order::kPanels;
  // The format: the dot, which is kBytes for any int8 weights, the panels, and a BlockFormat.
  AccessKey format;
  // Of int8 weights.
  detail::SafeActivations safe{};
  const i32* column_excess = nullptr;

  // The depth is cut into slabs, each of which holds all panels for its own part. Only packed float
  // weights have more than one, and their last may have panels of another size.
  int slab_depth;
  i64 panel_bytes;
  i64 last_panel_bytes;

  i64 block_chunks = 0;  // Of block weights: the chunks in a whole block.
  i64 stride_bytes = 0;  // Of a plain matrix.

  i64 group_panels() const {
    return format.panels == Panels::kWide ? ceil_div(columns, 2 * kPanelColumns)
                                          : ceil_div(columns, kPanelColumns);
  }

  // Null if there is none.
  const i32* excess_from(i64 panel) const {
    return column_excess != nullptr ? column_excess + panel * kPanelColumns : nullptr;
  }

  // Of panels.
  const u8* end() const {
    const i64 earlier_slabs = depth > slab_depth ? (depth - 1) / slab_depth : 0;
    return data + groups * group_panels() * (earlier_slabs * panel_bytes + last_panel_bytes);
  }

  // The bytes of a panel that hold its first `elements` of depth, which end with a step or a block.
  i64 panel_bytes_before(i64 elements) const {
    if (has_blocks(format.dot)) return block_format(format).panel_bytes(elements, block_chunks);
    return elements * panel_columns(format) * traits(format.dot).weight_bits / 8;
  }

  // Panels and columns are counted over all groups. `panel` may be one past the last.
  i64 first_column(i64 panel) const {
    if (groups == 1) return std::min<i64>(panel * panel_columns(format), columns);
    return panel / group_panels() * columns + panel % group_panels() * panel_columns(format);
  }
};

inline Weights view_weights(const Int8Weights& weights) {
  const Int8Shape& shape = weights.shape;
  return {.data = reinterpret_cast<const u8*>(weights.panels),
          .depth = shape.depth,
          .columns = shape.columns,
          .groups = shape.groups,
          .format = AccessKey{},
          .safe = weights.safe,
          .column_excess = weights.column_excess,
          .slab_depth = shape.depth,
          .panel_bytes = panel_bytes(shape),
          .last_panel_bytes = panel_bytes(shape)};
}

inline Dot dot_of(FloatFormat format) {
  if (format == FloatFormat::kFloat32) return Dot::kFloat32;
  return format == FloatFormat::kFloat16 ? Dot::kFloat16 : Dot::kBfloat16;
}

inline Weights view_weights(const FloatWeights& weights) {
  const Dot dot = dot_of(weights.format);
  const i64 step_bytes = weights.panel_columns * weight_step_bytes(dot);
  const Panels panels = weights.panel_columns == kPanelColumns ? Panels::kNarrow : Panels::kWide;
  return {.data = static_cast<const u8*>(weights.data),
          .depth = weights.depth,
          .columns = weights.columns,
          .format = AccessKey{.dot = dot, .panels = panels},
          .slab_depth = weights.block_depth,
          .panel_bytes = weights.block_depth * step_bytes,
          .last_panel_bytes = weights.last_depth * step_bytes};
}

// Panels in the layout of kernel/block_layout.h.
inline Weights view_block_weights(const u8* panels, BlockFormat format, int depth, int columns,
                                  i64 block_chunks) {
  const i64 panel_bytes = format.panel_bytes(depth, block_chunks);
  return {.data = panels,
          .depth = depth,
          .columns = columns,
          .format = AccessKey{.dot = format.dot,
                              .panels = Panels::kWide,
                              .float_scales = format.float_scales,
                              .zero_points = format.zero_points},
          .slab_depth = depth,
          .panel_bytes = panel_bytes,
          .last_panel_bytes = panel_bytes,
          .block_chunks = block_chunks};
}

// A matrix that has not been packed. `ld` is in elements.
inline Weights view_plain_weights(const void* data, FloatFormat format, Weights::Order order,
                                  int depth, int columns, i64 ld) {
  const Dot dot = dot_of(format);
  return {.data = static_cast<const u8*>(data),
          .depth = depth,
          .columns = columns,
          .order = order,
          .format = AccessKey{.dot = dot},
          .slab_depth = depth,
          .panel_bytes = 0,
          .last_panel_bytes = 0,
          .stride_bytes = ld * weight_step_bytes(dot)};
}

}  // namespace briskgemm
