#include "engine/tiling.h"

#include <algorithm>

#include "kernel/cache.h"
#include "os/cache_sizes.h"

namespace briskgemm {
namespace {

// Below this, B is likely to be in L1 already.
constexpr i64 kLargeBytes = 40 << 10;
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

int most_tile_rows(KernelKey key, int vectors) {
  const int registers = machine_of(key.target).registers;
  if (key.reading == Reading::kOwnLaneSummed) {
    return std::min(kMostTileRows, (registers - kSpareRegisters) / (2 * vectors));
  }
  if (slides(key.reading)) {
    // Depthwise tiles give up a row to hold weights: 5 x 4 is 8% faster than 6 x 4.
    const int held = key.reading == Reading::kSlidingRows && registers > 16 ? 4 : 0;
    return std::min(kMostTileRows, (registers - kSlidingRegisters - held) / vectors);
  }
  return kRowsThatFit[registers / 32][key.dot != Dot::kVnni && !is_float(key.dot)][vectors];
}

// Moves `args` on, as a kernel would.
void skip_panels(KernelKey key, KernelArgs& args, i64 panels) {
  const i64 columns = panels * panel_columns(key);
  args.b += panels * args.panel_bytes;
  args.c += columns * output_bytes(key.output);
  if (key.partial) args.partial += columns * i64{sizeof(i32)};
  if (reads_columns(key)) args.columns += columns / kPanelColumns;
}

// Returns how tiles should fetch `columns` of a large B. A single tile of rows goes through most of
// them here and now, and leaves `columns` at what remains.
[[gnu::noinline]] KernelKey fetch_large(KernelKey key, KernelArgs& args, i64 rows, i64& columns,
                                        TileLimits limits) {
  const int width = tile_columns(key, rows, limits);
  if (rows > std::min(most_tile_rows(key, width / machine_of(key.target).lanes), limits.rows)) {
    return KernelKey{.fetch = width <= kMostAheadPanels * panel_columns(key) ? Fetch::kAhead
                                                                             : Fetch::kPlain};
  }
  // Fewer streams are faster, as long as the tile has enough sums in flight.
  const int panels = std::min(width / panel_columns(key), rows <= 2 && !is_float(key.dot) ? 2 : 4);
  const i64 blocks = panels < 2 ? 0 : columns / (panels * panel_columns(key));
  if (blocks < 2) return KernelKey{};
  // One row from L2 has no load to spare for prefetching.
  const bool near = rows == 1 && blocks * panels * args.panel_bytes <= cache_sizes().l2_bytes;
  Launch launch =
      plan_launch(key | KernelKey{.fetch = near ? Fetch::kStreams : Fetch::kLongStreams}, rows,
                  blocks, panels * panel_columns(key));
  launch.block_columns = panel_columns(key);
  KernelArgs streamed = args;
  streamed.stream_panels = blocks;
  streamed.a_block_bytes = 0;
  launch.run(streamed);
  skip_panels(key, args, blocks * panels);
  columns -= blocks * panels * panel_columns(key);
  return KernelKey{};
}

// A kernel moves on by whole panels, so each half of a wide one is a call of its own.
[[gnu::noinline]] void run_half_panels(KernelKey key, KernelArgs& args, i64 rows, i64 columns,
                                       TileLimits limits) {
  const u8* const panels = args.b;
  const ColumnPanel* const constants = args.columns;
  for (i64 half = 0; half * kPanelColumns < columns; ++half) {
    args.b =
        panels + half / 2 * args.panel_bytes + half % 2 * kPanelColumns * weight_bytes(key.dot);
    if (reads_columns(key)) args.columns = constants + half;
    plan_tiles(key, rows, std::min<i64>(kPanelColumns, columns - half * kPanelColumns), limits)
        .run(args);
  }
}

}  // namespace

int tile_columns(KernelKey key, i64 rows, TileLimits limits) {
  const Machine& machine = machine_of(key.target);
  // Converting weights competes with multiplying, so those tiles are tall and narrow.
  int vectors = key.dot > Dot::kFloat32 && machine.lanes == 16 ? 2 : machine.registers / 8;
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

Launch plan_launch(KernelKey key, i64 rows, i64 blocks, int block_columns, TileLimits limits) {
  if (blocks == 0) return {nullptr, key, 0, 0, 0, block_columns};
  const Machine& machine = machine_of(key.target);
  const int vectors =
      key.reading == Reading::kAlongDepth
          ? block_columns
          : (block_columns + machine.lanes - 1) >> std::countr_zero<u32>(machine.lanes);
  const int ragged = block_columns & (machine.lanes - 1);

  // As few tiles as possible, with heights that differ by at most one.
  const int most_rows = std::min(most_tile_rows(key, vectors), limits.rows);
  i64 height = rows, tall_rows = rows;
  if (rows > most_rows) {
    const u32 tiles = (static_cast<u32>(rows) + most_rows - 1) / most_rows;
    height = (static_cast<u32>(rows) + tiles - 1) / tiles;
    tall_rows = (rows - tiles * (height - 1)) * height;
  }
  const KernelKey tiled =
      key | KernelKey{.rows = static_cast<u8>(height),
                      .vectors = static_cast<u8>(vectors),
                      .ragged = static_cast<u8>(machine.evex ? std::min(ragged, 1) : ragged),
                      .short_tiles = tall_rows < rows};
  return {find_kernel(tiled), tiled, rows, tall_rows, blocks, block_columns};
}

Tiling plan_tiles(KernelKey key, i64 rows, i64 columns, TileLimits limits) {
  const int width = tile_columns(key, rows, limits);
  const u32 blocks = static_cast<u32>(columns) / width;
  const int rest = static_cast<int>(columns - i64{blocks} * width);
  return {plan_launch(key, rows, blocks, width, limits),
          plan_launch(key, rows, rest > 0 ? 1 : 0, rest, limits)};
}

[[gnu::flatten]] void run_tiles(KernelKey key, KernelArgs& args, i64 rows, i64 columns,
                                TileLimits limits) {
  const bool large = key.reading == Reading::kShared &&
                     args.panel_bytes * columns > kLargeBytes * panel_columns(key);
  const KernelKey fetching = large ? key | fetch_large(key, args, rows, columns, limits) : key;
  if (key.wide_panels && tile_columns(key, rows, limits) < panel_columns(key)) {
    return run_half_panels(fetching, args, rows, columns, limits);
  }
  plan_tiles(fetching, rows, columns, limits).run(args);
}

}  // namespace briskgemm
