// All that the engine knows about an architecture's kernels.
#pragma once

#include <span>
#include <vector>

#include "briskgemm/detail/int8_weights.h"
#include "kernel/contract.h"

namespace briskgemm {

// The dots for some int8 weights, fastest first. The plan can't pick one, since a fast one may be
// exact only up to some size of activation.
struct DotLadder {
  // Each array is a word of its own, which makes a ladder cheap to return.
  alignas(8) Dot dots[8];
  u8 largest[7];  // The activation up to which each is exact. The last rung has 255.
  u8 rungs;

  static constexpr DotLadder only(Dot dot) { return {{dot}, {255}, 1}; }

  Dot last() const { return dots[rungs - 1]; }

  // find_largest(enough) gives the largest activation, or any one above `enough`.
  template <class FindLargest>
  Dot choose(FindLargest find_largest) const {
    if (rungs == 1) return dots[0];
    const u8 found = find_largest(largest[rungs - 2]);
    int rung = 0;
    while (found > largest[rung]) ++rung;
    return dots[rung];
  }
};

// Times, in steps of Dot::kWords on one row and one panel.
struct WinogradCosts {
  // A step of the direct kernels, by its dot.
  float byte_step;
  float burst_step;
  float pair_step;
  float widened_step;

  float filter_step;   // Transforming a step of a panel's nine taps.
  float patch_vector;  // Transforming 32 channels of a tile's inputs.
  float output_panel;  // Transforming and finishing a panel of a tile's outputs.
};

// What the planners weigh. Each back end gives the measurements behind its own figures.
struct Costs {
  // A B up to this size is likely to be in L1 already, so it is not prefetched.
  i64 cached_b_bytes;
  // The most panels that a tile streams at once.
  int streams;
  // So few rows of Dot::kBytes only wait for their weights, and get them sooner from fewer streams.
  struct Thin {
    i64 most_rows = 0;
    int streams_from_l2 = 0;
    int streams_from_afar = 0;
  } thin = {};
  // Int8 panels up to this size are too short for the hardware's prefetcher. If they come from
  // beyond L2, two tiles of rows stream them too.
  i64 short_panel_bytes = 0;
  // Only a tile of up to this many panels prefetches the next block.
  int most_ahead_panels;

  // A block of A has at least this many rows, if the product has them.
  i64 fewest_block_rows;
  // The percentage of L2 for a block of A with its sums: of bytes, and of floats.
  int l2_percent_for_bytes;
  int l2_percent_for_floats;
  i64 most_float_rows;
  i64 most_float_depth;
  // A short depth on many columns of packed floats is bound by storing C. If that outgrows L2, its
  // blocks have few rows, so that the hardware's prefetcher can follow each.
  struct Storing {
    i64 most_depth = -1;
    i64 least_columns = 0;
    i64 rows = 0;
  } storing = {};
  // For block weights. A greater depth than this is cut into blocks of at most half of it.
  i64 most_uncut_chunked_depth;
  // The size of the rows of A that are quantized together.
  i64 most_chunked_bytes;
  // Columns whose sums wait in scratch together. A whole number of every tile's width.
  i64 held_columns;

  // A plain B is read where it lies by up to this many rows, and else copied into panels, in pieces
  // that are brief for one tile of rows, and else lasting.
  i64 most_rows_for_plain_b;
  i64 most_rows_for_plain_columns;  // The same if B is transposed.
  struct Piece {
    i64 depth;
    i64 bytes;
  } brief_piece, lasting_piece;

  // Columns that are left over from whole panels run along the depth if there are at most this
  // many. They need enough rows and depth: less if they are the only columns.
  int most_columns_along_depth;
  struct AlongDepth {
    i64 least_rows;
    i64 least_depth;
  } along_depth_alone, along_depth_left_over;
  // Up to this many do if they are the only columns, with more rows and depth.
  int most_lone_columns_along_depth;
  AlongDepth along_depth_many_alone;

  // A is widened beforehand if it has this many rows, and this many columns read each of them.
  i64 least_rows_to_widen;
  i64 least_columns_to_widen;
  // The least work that repays widening each panel of B beforehand. The depth is that of all runs.
  struct Staging {
    i64 rows = 0;  // Or 0 if it never pays.
    i64 rows_times_depth = 0;
    // FP16 and BF16 panels gain only if no more rows than this share converting them in a tile.
    int most_tile_rows = 0;
    // Int8 panels gain through Dot::kCrossed, whose rows have a cost for these columns to share.
    i64 crossed_columns = 0;
    i64 crossed_depth = 0;
  } staging = {};
  // What repays folding A for Dot::kFolded.
  struct Folding {
    i64 least_columns = 0;  // At least a panel.
    i64 least_depth = 0;    // At least a vector.
    i64 least_products = 0;
  } folding = {};
  // Where a float product gains by swapping its operands, which takes Panels::kPlainColumns.
  struct Swapping {
    int most_columns = 0;                // Up to kMostTileRows.
    i64 least_rows_for_each_column = 0;  // At least kPanelColumns.
    i64 least_depth_for_each_column = 0;
  } swapping = {};
  // Where AccessKey::pipelined pays. The depth is that of all runs.
  struct Pipelining {
    i64 least_rows = 0;
    i64 most_depth = 0;
  } pipelining = {};

  // A window holds enough groups to read this many bytes of each pixel.
  i64 window_pixel_bytes;
  // The output channels of a window with own lanes: depthwise, with up to two steps in a group's
  // channels, and with more.
  i64 depthwise_window_columns;
  i64 small_group_window_columns;
  i64 large_group_window_columns;
  // Groups with up to this many output channels keep their window in L1 and not in L2.
  i64 most_light_group_columns;
  // Unless such small windows would bring in each pixel more often than this.
  double most_light_overlap;
  // Output lines that read the same input lines go into one window, up to this many.
  i64 sharing_lines;
  // A depthwise layer with so few channels, and so many pixels, takes its lines as rows. The
  // channels are at most a panel.
  i64 most_repeated_channels;
  i64 least_repeated_pixels;

  WinogradCosts winograd;
};

// Some columns of int8 panels.
struct StoredPanels {
  const u8* data;
  i64 panel_bytes;
  i64 columns;
  i64 depth;
  // For Reading::kAlongDepth and Dot::kCrossed, the launch's taps. Then `depth` is that of each
  // one's run.
  std::span<const Tap> runs = {};
};

struct Backend {
  // Whether this CPU and its operating system can run `target`.
  bool (*supports)(Target target);

  // `run_steps` is the length of a single run that starts at a multiple of eight steps of B, or 0
  // for any other, since `safe` holds for bursts only there.
  DotLadder (*choose_dots)(Target target, const detail::SafeActivations& safe, i64 run_steps);

  // Whether it has kernels for this reading and dot, pipelined or not as `access` says.
  bool (*offers)(AccessKey access);

  // Whether this CPU has a single unit for multiplying integers, so that its others often idle.
  // Only then does AccessKey::pipelined pay, and does Dot::kCrossed beat Dot::kFolded.
  bool (*has_one_multiplier)() = [] { return false; };

  // The best width for the tiles of `rows` rows: a multiple of 16 columns.
  int (*tile_columns)(AccessKey access, i64 rows);

  // The tallest tile that suits `rows` rows of exactly `columns`, which are at most tile_columns().
  // It may be taller than `rows`.
  TileKey (*tallest_tile)(AccessKey access, i64 rows, int columns);

  // The size of the copy of `b` that kernels read through KernelArgs::arranged_b, or 0 for none.
  // For a sliding kernel `b` starts at column 0, and else it is the launch's own columns.
  i64 (*arranged_bytes)(AccessKey access, const StoredPanels& b);
  void (*arrange)(AccessKey access, const StoredPanels& b, u8* to);

  // Position-independent machine code. Null in the portable back end, whose one kernel takes every
  // key of every back end.
  std::vector<u8> (*generate)(KernelKey key);

  Costs costs;
};

extern const Backend kPortableBackend;

// A build has only the one for its own architecture.
extern const Backend kX86Backend;
extern const Backend kAarch64Backend;

// The targets of other architectures get the portable back end, which supports none of them.
inline const Backend& backend_of(Target target) {
#if defined(__x86_64__)
  if (target >= Target::kAvx2 && target <= Target::kAvx512Vnni) return kX86Backend;
#elif defined(__aarch64__)
  if (target >= Target::kNeon && target <= Target::kNeonI8mm) return kAarch64Backend;
#endif
  return kPortableBackend;
}

}  // namespace briskgemm
