#include "gemm/tiling.h"

#include <algorithm>

#include "base/timer.h"
#include "jit/kernel_cache.h"

namespace briskgemm {
namespace {

// The epilogue's needs.
constexpr int kSpareRegisters = 4;

constexpr int rows_that_fit(int registers, int vectors, bool needs_product) {
  int rows = vectors > 5 ? kMostTileRows - 2 : kMostTileRows;  // Far panels take two pointers.
  const auto fits = [&] {
    const int operands = std::min(rows, vectors) + 1 + (needs_product ? 1 : 0);
    return rows * vectors + std::max(operands, kSpareRegisters) <= registers;
  };
  while (rows > 0 && !fits()) --rows;
  return rows;
}

// By register count / 16 - 1, whether products need a register, and vectors.
constexpr auto kRowsThatFit = [] {
  std::array<std::array<std::array<u8, kMostTileVectors + 1>, 2>, 2> table{};
  for (int i = 0; i < 4; ++i) {
    for (int vectors = 1; vectors <= kMostTileVectors; ++vectors) {
      table[i / 2][i % 2][vectors] = rows_that_fit(16 + i / 2 * 16, vectors, i % 2 != 0);
    }
  }
  return table;
}();

}  // namespace

int most_tile_rows(KernelKey key, int vectors) {
  const int registers = machine_of(key.target).registers;
  if (key.reading == Reading::kOwnLaneSummed) {
    return std::min(kMostTileRows, (registers - kSpareRegisters) / (2 * vectors));
  }
  return kRowsThatFit[registers / 32][key.dot != Dot::kVnni && !is_float(key.dot)][vectors];
}

int tile_columns(KernelKey key, i64 rows, TileLimits limits) {
  const Machine& machine = machine_of(key.target);
  int vectors = machine.registers / 8;
  // A tile that holds every row reads B only once.
  if (rows <= kMostTileRows && key.reading == Reading::kShared) {
    for (const int wide : {8, 4, 3}) {
      if (rows > most_tile_rows(key, wide) || (wide * machine.lanes & (panel_columns(key) - 1))) {
        continue;
      }
      vectors = wide;
      break;
    }
  }
  return std::min(vectors * machine.lanes, limits.columns);
}

void run_blocks(KernelKey key, KernelArgs& args, i64 rows, i64 blocks, int block_columns,
                TileLimits limits) {
  const Timer timer(&TimeBreakdown::kernel);
  const Machine& machine = machine_of(key.target);
  const int vectors = (block_columns + machine.lanes - 1) >> std::countr_zero<u32>(machine.lanes);
  const int ragged = block_columns & (machine.lanes - 1);
  key.vectors = vectors;
  key.ragged = machine.evex ? std::min(ragged, 1) : ragged;

  // As few tiles as possible, with heights that differ by at most one.
  const int most_rows = std::min(most_tile_rows(key, vectors), limits.rows);
  args.rows = args.tall_rows = rows;
  key.rows = rows;
  if (rows > most_rows) {
    const u32 tiles = (static_cast<u32>(rows) + most_rows - 1) / most_rows;
    const u32 height = (static_cast<u32>(rows) + tiles - 1) / tiles;
    key.rows = height;
    args.tall_rows = (rows - i64{tiles} * (height - 1)) * height;
    key.short_tiles = args.tall_rows < rows;
  }
  args.blocks = blocks;
  args.block_columns = block_columns;
  find_kernel(key)(&args, key);
}

void run_tiles(KernelKey key, KernelArgs& args, i64 rows, i64 columns, TileLimits limits) {
  const int width = tile_columns(key, rows, limits);
  args.a_block_bytes = key.reading == Reading::kShared ? 0 : width * kStepDepth;
  if (width < panel_columns(key)) {
    // A kernel moves on by whole panels, so each half of a wide one is a call of its own.
    const u8* const panels = args.b;
    for (i64 column = 0; column < columns; column += width) {
      args.b = panels + column / panel_columns(key) * args.panel_bytes +
               column % panel_columns(key) * weight_bytes(key.dot);
      run_blocks(key, args, rows, 1, static_cast<int>(std::min<i64>(width, columns - column)),
                 limits);
    }
    return;
  }
  const u32 blocks = static_cast<u32>(columns) / width;
  const int rest = static_cast<int>(columns - i64{blocks} * width);
  if (blocks > 0) run_blocks(key, args, rows, blocks, width, limits);
  if (rest > 0) run_blocks(key, args, rows, 1, rest, limits);
}

}  // namespace briskgemm
