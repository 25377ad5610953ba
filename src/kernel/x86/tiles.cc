#include "kernel/x86/tiles.h"

#include <algorithm>
#include <array>

#include "kernel/x86/waiting_rows.h"

namespace briskgemm::x86 {
namespace {

constexpr int kMostVectors = 8;
// Vector registers that a tile leaves free for its epilogue, and for arranging a sliding input.
constexpr int kEpilogueRegisters = 4;
constexpr int kSlidingRegisters = 8;

// For tiles that read runs. A step holds the shorter side of the tile in registers, and streams the
// longer one through one more. Without VNNI, products need a register too.
constexpr int rows_that_fit(int registers, int vectors, bool needs_product) {
  // Each row takes a general register, and so do the two farthest panels of a wide tile.
  const int most_rows = vectors > 5 ? kMostTileRows - 2 : kMostTileRows;
  for (int rows = most_rows; rows > 0; --rows) {
    const int operands = std::min(rows, vectors) + 1 + (needs_product ? 1 : 0);
    if (rows * vectors + std::max(operands, kEpilogueRegisters) <= registers) return rows;
  }
  return 0;
}

// A small call has no time for that search.
struct RowsThatFit {
  std::array<u8, kMostVectors + 1> direct;
  std::array<u8, kMostVectors + 1> with_product;
};

constexpr RowsThatFit tabulate(int registers) {
  RowsThatFit table{};
  for (int vectors = 1; vectors <= kMostVectors; ++vectors) {
    table.direct[vectors] = rows_that_fit(registers, vectors, false);
    table.with_product[vectors] = rows_that_fit(registers, vectors, true);
  }
  return table;
}
constexpr RowsThatFit kWith16Registers = tabulate(16);
constexpr RowsThatFit kWith32Registers = tabulate(32);

const std::array<u8, kMostVectors + 1>& rows_by_vectors(const Isa& isa, Dot dot) {
  const RowsThatFit& table = isa.registers == 32 ? kWith32Registers : kWith16Registers;
  return isa.vnni || traits(dot).float_sums ? table.direct : table.with_product;
}

// Block weights go two vectors at a time. Six rows leave room for their totals in 32 registers. A
// taller tile keeps them in memory, which is worth it only if B is then read just once.
int block_tile_rows(const Isa& isa, i64 rows) {
  return isa.registers == 32 && rows <= kMostTileRows ? kMostTileRows : 6;
}

int sliding_tile_rows(const Isa& isa, Reading reading, int vectors) {
  // Depthwise tiles give up a row to hold weights: 5 x 4 is 8% faster than 6 x 4 on Zen 5.
  const int held = reading == Reading::kSlidingRows && isa.registers == 32 ? 4 : 0;
  return (isa.registers - kSlidingRegisters - held) / vectors;
}

int pipelined_tile_rows(const Isa& isa, int vectors) {
  const int operands = vectors + 2;
  return (isa.registers - operands - kWaitingRegisters) / vectors;
}

int most_tile_rows(AccessKey access, i64 rows, int vectors) {
  const Isa& isa = isa_of(access.target);
  if (has_blocks(access.dot)) return block_tile_rows(isa, rows);
  if (access.pipelined) return pipelined_tile_rows(isa, vectors);
  if (access.panels == Panels::kPlainColumns) return isa.registers / 4;
  // Each vector takes two registers of weights and two of factors.
  if (access.dot == Dot::kCrossed) return std::min(isa.registers / vectors - 4, 6);
  // A row's two operands, the product and a constant take four registers.
  if (access.dot == Dot::kFolded) return std::min((isa.registers - 4) / vectors, 6);
  if (slides(access.reading)) return sliding_tile_rows(isa, access.reading, vectors);
  // Each of these sums has a second one beside it.
  if (access.reading == Reading::kOwnLaneSummed) {
    return (isa.registers - kEpilogueRegisters) / (2 * vectors);
  }
  return rows_by_vectors(isa, access.dot)[vectors];
}

}  // namespace

int tile_columns(AccessKey access, i64 rows) {
  const Isa& isa = isa_of(access.target);
  if (has_blocks(access.dot)) return kBlockPanelColumns;
  if (access.panels == Panels::kPlainColumns) return 2 * isa.lanes;
  if (access.dot == Dot::kCrossed) return kPanelColumns;
  // Loading a row's two operands takes time from the products, so these tiles are wide.
  if (access.dot == Dot::kFolded) return (rows == 1 ? 8 : 4) * isa.lanes;

  // A tile that holds every row reads B only once, so take the widest that does.
  if (rows <= kMostTileRows && access.reading == Reading::kShared) {
    const auto& most_rows = rows_by_vectors(isa, access.dot);
    for (const int vectors : {8, 4, 3}) {
      const bool whole_panels = (vectors * isa.lanes & (panel_columns(access) - 1)) == 0;
      if (rows <= most_rows[vectors] && whole_panels) return vectors * isa.lanes;
    }
  }
  // Converting weights competes with multiplying, so those tiles are tall and narrow.
  const bool converts = access.dot == Dot::kFloat16 || access.dot == Dot::kBfloat16;
  if (converts && isa.lanes == 16) return 2 * isa.lanes;
  return isa.registers / 8 * isa.lanes;
}

TileKey tallest_tile(AccessKey access, i64 rows, int columns) {
  const Isa& isa = isa_of(access.target);
  const bool along_depth = access.reading == Reading::kAlongDepth;
  const int vectors = along_depth ? columns : vectors_for(isa, columns);
  const int most_rows = std::min(most_tile_rows(access, rows, vectors), kMostTileRows);
  // With masks, one kernel serves every count of columns in its last vector.
  const bool trimmed = isa.evex && !along_depth && columns != vectors * isa.lanes;
  return {.columns = static_cast<u8>(trimmed ? vectors * isa.lanes : columns),
          .rows = static_cast<u8>(most_rows),
          .trimmed = trimmed};
}

}  // namespace briskgemm::x86
