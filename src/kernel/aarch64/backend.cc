#include "kernel/backend.h"

#include "kernel/aarch64/generator.h"
#include "kernel/aarch64/tiles.h"
#include "os/arm_features.h"

namespace briskgemm {
namespace aarch64 {
namespace {

bool supports(Target target) {
  const ArmFeatures features = arm_features();
  if (target == Target::kNeon) return features.neon;
  return features.dot_products && (target == Target::kNeonDot || features.i8mm);
}

// Each of these is exact on any data.
Dot dot_of_bytes(Target target) { return target == Target::kNeon ? Dot::kWiden : Dot::kBytes; }

DotLadder choose_dots(Target target, const detail::SafeActivations& /*safe*/, i64 /*run_steps*/) {
  return DotLadder::only(dot_of_bytes(target));
}

bool offers(AccessKey access) {
  if (access.pipelined) return false;
  if (access.dot == dot_of_bytes(access.target)) return access.reading != Reading::kAlongDepth;
  return access.reading == Reading::kShared &&
         (access.dot == Dot::kWords || traits(access.dot).float_sums);
}

i64 arranged_bytes(AccessKey /*access*/, const StoredPanels& /*b*/) { return 0; }

// None of these has been measured on Arm hardware. They are x86's where they depend on the caches.
// A tile reads each panel from end to end, which is left to the hardware's prefetcher. A vector has
// only four lanes to leave idle, so nothing runs along the depth.
constexpr i64 kNever = i64{1} << 40;
constexpr Costs kCosts = {
    .cached_b_bytes = kNever,
    .streams = 0,
    .most_ahead_panels = 0,
    .fewest_block_rows = 48,
    .l2_percent_for_bytes = 40,
    .l2_percent_for_floats = 33,
    .most_float_rows = 192,
    // A tile's weights then take half of a Neoverse core's L1.
    .most_float_depth = 512,
    .most_uncut_chunked_depth = 5120,
    .most_chunked_bytes = 2 << 20,
    .held_columns = 384,
    .most_rows_for_plain_b = 32,
    .most_rows_for_plain_columns = 0,
    .brief_piece = {.depth = 128, .bytes = 20 << 10},
    .lasting_piece = {.depth = 512, .bytes = 136 << 10},
    .most_columns_along_depth = 0,
    .along_depth_alone = {kNever, kNever},
    .along_depth_left_over = {kNever, kNever},
    .most_lone_columns_along_depth = 0,
    .along_depth_many_alone = {kNever, kNever},
    .least_rows_to_widen = kNever,
    .least_columns_to_widen = kNever,
    // Converting FP16 takes a quarter of an 8-row tile's time, or once that of about five rows.
    .staging = {.rows = 32,
                .rows_times_depth = 4096,
                .most_tile_rows = 8,
                .crossed_columns = kNever},
    .window_pixel_bytes = 128,
    .depthwise_window_columns = 256,
    .small_group_window_columns = 64,
    .large_group_window_columns = 32,
    .most_light_group_columns = 32,
    .most_light_overlap = 1.1,
    .sharing_lines = 6,
    .most_repeated_channels = 6,
    .least_repeated_pixels = 1000,
    // From counts of instructions. A step of words takes eight multiplications and one of bytes
    // four dot products, so with those Winograd's algorithm never gains.
    .winograd = {.byte_step = 0.4F,
                 .burst_step = 0.4F,
                 .pair_step = 0.4F,
                 .widened_step = 2.1F,
                 .filter_step = 100,
                 .patch_vector = 150,
                 .output_panel = 250},
};

}  // namespace
}  // namespace aarch64

constinit const Backend kAarch64Backend = {.supports = aarch64::supports,
                                           .choose_dots = aarch64::choose_dots,
                                           .offers = aarch64::offers,
                                           .tile_columns = aarch64::tile_columns,
                                           .tallest_tile = aarch64::tallest_tile,
                                           .arranged_bytes = aarch64::arranged_bytes,
                                           .arrange = nullptr,
                                           .generate = aarch64::generate,
                                           .costs = aarch64::kCosts};

}  // namespace briskgemm
