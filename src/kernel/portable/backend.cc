// The back end of the portable kernel, which has no registers to count and is exact on any data.
#include "kernel/backend.h"

namespace briskgemm {
namespace {

bool supports(Target target) { return target == Target::kPortable; }

DotLadder choose_dots(Target /*target*/, const detail::SafeActivations& /*safe*/,
                      i64 /*run_steps*/) {
  return DotLadder::only(Dot::kBytes);
}

// It takes all other keys too, but gains nothing from them.
bool offers(AccessKey access) {
  if (access.pipelined || access.dot == Dot::kFolded) return false;
  return access.reading == Reading::kShared || has_own_lanes(access.reading);
}

int tile_columns(AccessKey /*access*/, i64 /*rows*/) { return kMostTileColumns; }

// The kernel cuts a launch into tiles of its own, so one key serves every width.
TileKey tallest_tile(AccessKey /*access*/, i64 /*rows*/, int /*columns*/) {
  return {.columns = kMostTileColumns, .rows = kMostTileRows, .trimmed = true};
}

i64 arranged_bytes(AccessKey /*access*/, const StoredPanels& /*b*/) { return 0; }

// The kernel is bound by its arithmetic, so these only have to keep blocks within the caches. It
// neither prefetches nor widens beforehand.
constexpr i64 kNever = i64{1} << 40;
constexpr Costs kCosts = {
    .cached_b_bytes = kNever,
    .streams = 1,
    .most_ahead_panels = 0,
    .fewest_block_rows = 48,
    .l2_percent_for_bytes = 40,
    .l2_percent_for_floats = 33,
    .most_float_rows = 192,
    .most_float_depth = 1024,
    .most_uncut_chunked_depth = 5120,
    .most_chunked_bytes = 2 << 20,
    .held_columns = 384,
    .most_rows_for_plain_b = 4,
    .most_rows_for_plain_columns = 0,
    .brief_piece = {.depth = 128, .bytes = 20 << 10},
    .lasting_piece = {.depth = 256, .bytes = 36 << 10},
    .most_columns_along_depth = 0,
    .along_depth_alone = {kNever, kNever},
    .along_depth_left_over = {kNever, kNever},
    .most_lone_columns_along_depth = 0,
    .along_depth_many_alone = {kNever, kNever},
    .least_rows_to_widen = kNever,
    .least_columns_to_widen = kNever,
    .window_pixel_bytes = 128,
    .depthwise_window_columns = 256,
    .small_group_window_columns = 64,
    .large_group_window_columns = 32,
    .most_light_group_columns = 32,
    .most_light_overlap = 1.1,
    .sharing_lines = 6,
    .most_repeated_channels = 6,
    .least_repeated_pixels = 1000,
    // With SSE2 on Zen 5, Winograd's algorithm has 0.72 times the direct speed on 7 x 7 pixels of
    // 16 channels, 1.12 times on 14 x 14 of 32, and 1.8 times on 20 x 20 of 256.
    .winograd = {.byte_step = 1.4F,
                 .burst_step = 1.4F,
                 .pair_step = 1.4F,
                 .widened_step = 1.4F,
                 .filter_step = 50,
                 .patch_vector = 100,
                 .output_panel = 700},
};

}  // namespace

constinit const Backend kPortableBackend = {.supports = supports,
                                            .choose_dots = choose_dots,
                                            .offers = offers,
                                            .tile_columns = tile_columns,
                                            .tallest_tile = tallest_tile,
                                            .arranged_bytes = arranged_bytes,
                                            .arrange = nullptr,
                                            .generate = nullptr,
                                            .costs = kCosts};

}  // namespace briskgemm
