#include "engine/tiling.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "engine/folded_rows.h"
#include "engine/staged_panels.h"
#include "engine/swapped_operands.h"
#include "os/cache_sizes.h"
#include "os/scratch.h"

namespace briskgemm {
namespace {

// A staged panel has to stay in L2. This also keeps every crossing within an int32.
constexpr i64 kMostStagedBytes = 256 << 10;

// Appends launches to a Tiling, from left to right.
class Tiler {
 public:
  Tiler(const Backend& backend, const BlockShape& block, Tiling& tiling)
      : backend_(backend), costs_(backend.costs), block_(block), tiling_(tiling) {}

  int tile_columns() const {
    return std::min(backend_.tile_columns(block_.key.access, block_.rows), block_.limits.columns);
  }

  void cover() {
    AccessKey access = block_.key.access;
    const int last_columns = columns_along_depth();
    const i64 end = block_.columns - last_columns;
    const int width = tile_columns();
    if (const std::optional<AccessKey> staged = staged_access()) {
      const int panel = panel_columns(access);
      const int staged_width = backend_.tile_columns(*staged, block_.rows);
      add(*staged, staged_width, end / panel * panel / staged_width);
      tiling_.stored_dot = access.dot;
      tiling_.run_first = run_staged;
    } else if (repays_swapping()) {
      tiling_.run_first = run_swapped;
    } else if (access.reading == Reading::kShared &&
               block_.panel_bytes * end > costs_.cached_b_bytes * panel_columns(access)) {
      access.fetch = plan_fetching(width, end);
    }
    if (end - column_ >= width) add(access, width, static_cast<u32>(end - column_) / width);
    if (column_ < end) add(access, static_cast<int>(end - column_), 1);
    if (last_columns > 0) add(along_depth(), last_columns, 1);
  }

  // `blocks` blocks of `width` columns, in as few tiles of rows as possible, whose heights differ
  // by at most one.
  Launch& add(AccessKey access, int width, i64 blocks) {
    access.pipelined = repays_pipelining(access, width);
    TileKey tile = backend_.tallest_tile(access, block_.rows, width);
    const u32 rows = static_cast<u32>(block_.rows);
    const u32 most_rows = std::min<int>(tile.rows, block_.limits.rows);
    u32 tiles = 1;
    u32 height = rows;
    if (rows > most_rows) {
      tiles = (rows + most_rows - 1) / most_rows;
      height = (rows + tiles - 1) / tiles;
    }
    const u32 tall_rows = (rows - tiles * (height - 1)) * height;
    tile.rows = height;
    tile.short_tiles = tall_rows < rows;
    tile.starts = block_.key.tile.starts;
    tile.partial = block_.key.tile.partial;
    if (ahead_share(access.fetch) > 0) access.fetch = share_out(access, width, tiles);

    Launch& launch = tiling_.launches[tiling_.count++];
    launch = {.key = {access, tile, block_.key.epilogue},
              .rows = rows,
              .tall_rows = tall_rows,
              .first_column = column_,
              .blocks = blocks,
              .block_columns = width,
              .a_block_bytes = 0};
    column_ += blocks * width;
    return launch;
  }

  // The last few columns would leave most of a vector idle. They run along the depth if the rows
  // repay arranging their weights, and the depth repays adding across lanes.
  int columns_along_depth() const {
    const int rest = static_cast<int>(block_.columns % kPanelColumns);
    const bool few = rest <= costs_.most_columns_along_depth;
    if (rest == 0 || !(few || fills_a_tile_along_depth())) return 0;
    Costs::AlongDepth least = few ? costs_.along_depth_alone : costs_.along_depth_many_alone;
    if (block_.columns != rest) least = costs_.along_depth_left_over;
    const bool deep =
        block_.run_depth >= least.least_depth ||
        (block_.has_margin &&
         short_runs_go_along_depth(costs_, block_.runs, block_.run_depth, block_.columns));
    const bool pays = block_.rows >= least.least_rows && deep;
    // Where A is folded, its bytes are still there for these columns.
    const AFormat format = traits(block_.key.access.dot).a_format;
    return pays && (format == AFormat::kBytes || format == AFormat::kFolded) ? rest : 0;
  }

 private:
  i64 depth() const { return block_.run_depth * block_.runs; }

  bool repays_pipelining(AccessKey access, int width) const {
    const Costs::Pipelining& pays = costs_.pipelining;
    access.pipelined = true;
    if (block_.rows < pays.least_rows || depth() > pays.most_depth || width != kPanelColumns ||
        !can_be_pipelined(block_.key.epilogue) || !backend_.offers(access) ||
        !backend_.has_one_multiplier()) {
      return false;
    }
    // Each step finishes one row, and any that are left over take longer than they would have.
    return depth() >= kStepDepth * backend_.tallest_tile(access, block_.rows, width).rows;
  }

  bool repays_swapping() const {
    const Costs::Swapping& swapping = costs_.swapping;
    return traits(block_.key.access.dot).a_format == AFormat::kFloats &&
           block_.columns <= swapping.most_columns &&
           block_.run_depth >= block_.columns * swapping.least_depth_for_each_column &&
           block_.rows >= block_.columns * swapping.least_rows_for_each_column;
  }

  // How tiles would read staged panels, if those pay.
  std::optional<AccessKey> staged_access() const {
    const Costs::Staging& least = costs_.staging;
    AccessKey access = block_.key.access;
    // A staged weight is as wide as an element of A.
    const i64 bytes = depth() * panel_columns(access) * traits(access.dot).a_element_bytes;
    if (!repays_staging(costs_, block_.rows, depth()) || bytes > kMostStagedBytes ||
        block_.limits != TileLimits{}) {
      return std::nullopt;
    }
    if (access.dot == Dot::kWidened) {
      access.dot = Dot::kCrossed;
      const bool pays = block_.columns >= least.crossed_columns && depth() >= least.crossed_depth;
      if (!pays || !backend_.offers(access)) return std::nullopt;
      return access;
    }
    // A plain B has no panels, and a copy of one is staged enough.
    const bool has_halves = access.dot == Dot::kFloat16 || access.dot == Dot::kBfloat16;
    if (!has_halves || block_.panel_bytes == 0 || block_.columns < panel_columns(access) ||
        backend_.tallest_tile(access, block_.rows, tile_columns()).rows > least.most_tile_rows) {
      return std::nullopt;
    }
    access.dot = Dot::kFloat32;
    if (panel_columns(access) % backend_.tile_columns(access, block_.rows) != 0)
      return std::nullopt;
    return access;
  }

  // A tile of one row would wait for its loads.
  bool fills_a_tile_along_depth() const {
    return block_.columns <= costs_.most_lone_columns_along_depth &&
           backend_.tallest_tile(along_depth(), block_.rows, static_cast<int>(block_.columns))
                   .rows >= 2;
  }

  // How tiles should bring in a large B. A few rows stream most of it in a launch of
  // their own, which this adds.
  [[gnu::noinline]] Fetch plan_fetching(int width, i64 end) {
    AccessKey access = block_.key.access;
    const int panel = panel_columns(access);
    const TileKey tile = backend_.tallest_tile(access, block_.rows, width);
    const bool is_far = end / panel * block_.panel_bytes > cache_sizes().l2_bytes;
    const bool has_far_short_panels =
        is_far && !traits(access.dot).float_sums && block_.panel_bytes <= costs_.short_panel_bytes;
    const int most_tiles = has_far_short_panels ? 2 : 1;
    if (block_.rows > most_tiles * std::min<int>(tile.rows, block_.limits.rows)) {
      return width <= costs_.most_ahead_panels * panel ? Fetch::kAhead1 : Fetch::kPlain;
    }
    const bool is_thin = access.dot == Dot::kBytes && block_.rows <= costs_.thin.most_rows;
    const int thin_streams = is_far ? costs_.thin.streams_from_afar : costs_.thin.streams_from_l2;
    const int streams = std::min(width / panel, is_thin ? thin_streams : costs_.streams);
    // A tile that is narrower than a panel can't stream.
    if (streams == 0) return is_far ? Fetch::kAhead1 : Fetch::kPlain;
    const i64 blocks = end / (streams * panel);
    if (blocks < 2) return Fetch::kPlain;
    // From L2, so few rows have no load to spare for prefetching.
    const bool near = !is_far && (block_.rows == 1 || is_thin);
    access.fetch = near ? Fetch::kStreams : Fetch::kPrefetchedStreams;
    add(access, streams * panel, blocks);
    return Fetch::kPlain;
  }

  // Together, the tiles of a block should prefetch all of the next one.
  static Fetch share_out(AccessKey access, int width, u32 tiles) {
    i64 units = ceil_div(width, panel_columns(access));
    if (has_blocks(access.dot)) {
      const BlockFormat format = block_format(access);
      units = (format.chunk_bytes() + format.header_bytes()) / 64;
    }
    const i64 share = ceil_div(units, tiles);
    if (share <= 1) return Fetch::kAhead1;
    if (share <= 2 || !has_blocks(access.dot)) return Fetch::kAhead2;
    return share <= 4 ? Fetch::kAhead4 : Fetch::kAhead8;
  }

  // Along the depth, packing's bounds on overflow hold only for pairs that stay aligned. So bursts
  // become pairs, and a run of odd length is widened.
  AccessKey along_depth() const {
    AccessKey access = block_.key.access;
    access.reading = Reading::kAlongDepth;
    if (access.dot == Dot::kFolded) access.dot = Dot::kWiden;
    if (access.dot == Dot::kBytes || access.dot == Dot::kWiden) return access;
    access.dot = block_.run_depth % 2 == 0 ? Dot::kPairs : Dot::kWiden;
    return access;
  }

  const Backend& backend_;
  const Costs& costs_;
  const BlockShape& block_;
  Tiling& tiling_;
  i64 column_ = 0;
};

}  // namespace

Tiling plan_tiles(const Backend& backend, const BlockShape& block) {
  Tiling tiling;
  BlockShape chosen = block;
  if (block.key.access.dot == Dot::kWiden && block.has_column_excess &&
      repays_folding(block.key.access.target, block.rows, block.columns, block.run_depth)) {
    chosen.key.access.dot = Dot::kFolded;
    tiling.run_first = run_folded;
  }
  Tiler(backend, chosen, tiling).cover();
  return tiling;
}

Tiling plan_groups(const Backend& backend, const BlockShape& block, i64 groups, i64 a_group_bytes) {
  Tiling tiling;
  Tiler tiler(backend, block, tiling);
  // Running along the depth takes a launch for each group, which only many rows repay.
  if (tiler.columns_along_depth() == block.columns &&
      block.rows >= backend.costs.along_depth_left_over.least_rows) {
    return tiling;
  }
  // Few rows may prefer a narrower tile than many do, but they fit the wider one too.
  const int for_many_rows = backend.tile_columns(block.key.access, kMostTileRows + 1);
  if (block.columns <=
      std::max(tiler.tile_columns(), std::min(for_many_rows, block.limits.columns))) {
    tiler.add(block.key.access, static_cast<int>(block.columns), groups).a_block_bytes =
        a_group_bytes;
  }
  return tiling;
}

void run_along_depth(const Launch& launch, KernelArgs& args) {
  const Backend& backend = backend_of(launch.key.access.target);
  const StoredPanels panel{.data = args.b + launch.first_column / kPanelColumns * args.panel_bytes,
                           .panel_bytes = args.panel_bytes,
                           .columns = launch.block_columns,
                           .depth = args.run_bytes,
                           .runs = {args.taps, args.taps_end}};
  const Scratch arranged(backend.arranged_bytes(launch.key.access, panel));
  backend.arrange(launch.key.access, panel, arranged.get());
  args.arranged_b = arranged.get();
  run_kernel(launch, args);
}

}  // namespace briskgemm
