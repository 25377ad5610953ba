#include "pack/float_weights.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/check.h"
#include "kernel/target.h"
#include "simd/float_environment.h"
#include "simd/transpose.h"

namespace briskgemm {
namespace {

using detail::FloatFormat;
using detail::FloatWeights;

constexpr i64 kMostPanelColumns = 32;
// Few enough rows of the plain matrix to be prefetched side by side.
constexpr i64 kTileRows = 16;
// When transposed, a tile's rows run along the plain matrix's, so longer is better.
constexpr i64 kTransposedTileRows = 128;

// Consecutive rows of one panel.
struct Tile {
  i64 rows;
  i64 columns;
  i64 plain;         // Where it starts in the plain matrix, in elements.
  i64 plain_stride;  // In elements.
  i64 packed_bytes;  // Where it starts in the packed matrix.
};

// Goes through the plain matrix roughly in the order of its memory.
template <class Visit>
void for_each_tile(const FloatWeights& layout, bool transposed, Visit visit) {
  const i64 depth = layout.depth;
  const i64 columns = layout.columns;
  const i64 width = layout.panel_columns;
  const auto tile_rows = [&](i64 row) {
    return std::min({transposed ? kTransposedTileRows : kTileRows, depth - row,
                     layout.block_depth - row % layout.block_depth});
  };
  const auto visit_at = [&](i64 row, i64 column) {
    visit(Tile{
        .rows = tile_rows(row),
        .columns = std::min(width, columns - column),
        .plain = transposed ? column * depth + row : row * columns + column,
        .plain_stride = transposed ? depth : columns,
        .packed_bytes = float_weight_index(layout, row, column) * bytes_per_weight(layout.format)});
  };
  if (depth == 0 || columns == 0) return;
  if (transposed) {
    for (i64 column = 0; column < columns; column += width) {
      for (i64 row = 0; row < depth; row += tile_rows(row)) visit_at(row, column);
    }
  } else {
    for (i64 row = 0; row < depth; row += tile_rows(row)) {
      for (i64 column = 0; column < columns; column += width) visit_at(row, column);
    }
  }
}

// Rows in the blocks before the last.
i64 rows_before_last_block(const FloatWeights& layout) {
  return (layout.depth - i64{1}) / layout.block_depth * layout.block_depth;
}

// A caller's own layout may give the last block more rows than the matrix has.
void zero_spare_rows(const FloatWeights& layout, void* packed) {
  if (layout.depth == 0) return;
  const i64 size = bytes_per_weight(layout.format);
  const i64 width = layout.panel_columns;
  const i64 spare = rows_before_last_block(layout) + layout.last_depth - layout.depth;
  if (spare == 0) return;
  for (i64 panel = 0; panel < layout.panels; ++panel) {
    const i64 last_row = float_weight_index(layout, layout.depth - 1, panel * width);
    std::memset(static_cast<u8*>(packed) + (last_row + width) * size, 0, spare * width * size);
  }
}

// `rows` and `columns` describe `from`. Strides are in elements.
void copy_tile(bool transposed, i64 rows, i64 columns, int size, const u8* from, i64 from_stride,
               u8* to, i64 to_stride) {
  if (transposed) {
    return simd_ops<TransposeOps>().of_size(size)(rows, columns, from, from_stride * size, to,
                                                  to_stride * size);
  }
  for (i64 i = 0; i < rows; ++i) {
    std::memcpy(to + i * to_stride * size, from + i * from_stride * size, columns * size);
  }
}

// Half a step past the format's greatest number.
float least_rounding_to_infinity(FloatFormat format) {
  if (format == FloatFormat::kFloat16) return 65520;
  if (format == FloatFormat::kBfloat16) return 0x1.ffp127F;
  return std::numeric_limits<float>::infinity();
}

void check_range(const char* where, const FloatWeights& layout, const float* plain, float alpha) {
  if (layout.format == FloatFormat::kFloat32 && std::abs(alpha) <= 1) return;
  const auto any_reaches = simd_ops<FloatWeightOps>().any_reaches;
  const float limit = least_rounding_to_infinity(layout.format);
  const i64 count = i64{layout.depth} * layout.columns;
  if (!any_reaches(plain, count, alpha, limit)) return;

  const bool half = layout.format == FloatFormat::kFloat16;
  for (i64 index = 0; index < count; ++index) {
    float weight = 0;
    std::memcpy(&weight, plain + index, sizeof weight);
    // The formats with a float's range keep a weight that is infinite already.
    if (std::isinf(weight) && !half) continue;
    if (!any_reaches(&weight, 1, alpha, limit)) continue;
    const char* advice = "";
    if (std::isfinite(alpha * weight)) advice = "; use PackedGemmMatrixFP32";
    if (half)
      advice = "; FP16 holds up to 65504, so use PackedGemmMatrixFP32 or PackedGemmMatrixBF16";
    fail(where, ": weight ", index, " is ", double{alpha} * weight,
         ", which would round to infinity", advice);
  }
}

}  // namespace

FloatWeights float_weights_layout(FloatFormat format, int depth, int columns, int block_depth) {
  const int rest = depth % block_depth;
  return {.data = nullptr,
          .format = format,
          .depth = depth,
          .columns = columns,
          .block_depth = block_depth,
          .last_depth = rest == 0 ? block_depth : rest,
          .panel_columns = detail::kFloatPanelColumns,
          .panels = static_cast<int>(ceil_div(columns, detail::kFloatPanelColumns))};
}

i64 float_weights_bytes(const FloatWeights& layout) {
  if (layout.depth == 0) return 0;
  return (rows_before_last_block(layout) + layout.last_depth) * layout.panels *
         layout.panel_columns * bytes_per_weight(layout.format);
}

i64 float_weight_index(const FloatWeights& layout, i64 row, i64 column) {
  const i64 width = layout.panel_columns;
  const i64 block_row = row - row % layout.block_depth;
  const bool last = block_row + layout.block_depth >= layout.depth;
  const i64 height = last ? layout.last_depth : layout.block_depth;
  return (block_row * layout.panels + column / width * height + row - block_row) * width +
         column % width;
}

void pack_float_weights(const char* where, const FloatWeights& layout, const float* plain,
                        bool transposed, float alpha, void* packed) {
  const DefaultFloatEnvironment environment;
  check_range(where, layout, plain, alpha);
  const auto fill_panel = simd_ops<FloatWeightOps>().fill_panel;
  const auto transpose = simd_ops<TransposeOps>().dwords;
  for_each_tile(layout, transposed, [&](const Tile& tile) {
    alignas(64) float turned[kTransposedTileRows * kMostPanelColumns];
    const float* from = plain + tile.plain;
    i64 stride = tile.plain_stride;
    if (transposed) {
      transpose(tile.columns, tile.rows, from, stride * 4, turned, kMostPanelColumns * 4);
      from = turned;
      stride = kMostPanelColumns;
    }
    fill_panel(layout, from, stride, tile.rows, tile.columns, alpha,
               static_cast<u8*>(packed) + tile.packed_bytes);
  });
  zero_spare_rows(layout, packed);
}

void pack_converted_weights(const FloatWeights& layout, const void* plain, bool transposed,
                            void* packed) {
  const int size = bytes_per_weight(layout.format);
  const int width = layout.panel_columns;
  for_each_tile(layout, transposed, [&](const Tile& tile) {
    u8* to = static_cast<u8*>(packed) + tile.packed_bytes;
    if (tile.columns < width) std::memset(to, 0, tile.rows * width * size);
    copy_tile(transposed, transposed ? tile.columns : tile.rows,
              transposed ? tile.rows : tile.columns, size,
              static_cast<const u8*>(plain) + tile.plain * size, tile.plain_stride, to, width);
  });
  zero_spare_rows(layout, packed);
}

void unpack_float_weights(const FloatWeights& layout, const void* packed, bool transposed,
                          void* plain) {
  const int size = bytes_per_weight(layout.format);
  for_each_tile(layout, transposed, [&](const Tile& tile) {
    copy_tile(transposed, tile.rows, tile.columns, size,
              static_cast<const u8*>(packed) + tile.packed_bytes, layout.panel_columns,
              static_cast<u8*>(plain) + tile.plain * size, tile.plain_stride);
  });
}

}  // namespace briskgemm
