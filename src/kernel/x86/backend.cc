#include "kernel/backend.h"

#include "kernel/x86/arrange.h"
#include "kernel/x86/generator.h"
#include "kernel/x86/isa.h"
#include "kernel/x86/tiles.h"

namespace briskgemm {
namespace x86 {
namespace {

// Without VNNI, vpmaddubsw adds two products in 16 bits and saturates. Packing recorded the largest
// activation with which that, and adding up to eight such steps, cannot overflow.
DotLadder choose_dots(Target target, const detail::SafeActivations& safe, i64 run_steps) {
  if (isa_of(target).vnni) return DotLadder::only(Dot::kBytes);

  constexpr Dot kByLevel[] = {Dot::kPairs, Dot::kBurst2, Dot::kBurst4, Dot::kBurst8};
  // The rungs are gathered in words: bytes that were stored one by one would stall whoever loads
  // the ladder whole.
  u64 dots = 0;
  u64 largest = 0;
  u64 rungs = 0;
  const auto add_rung = [&](Dot dot, u64 up_to) {
    dots |= static_cast<u64>(dot) << 8 * rungs;
    largest |= up_to << 8 * rungs;
    ++rungs;
  };
  bool is_exact = false;
  for (int level = std::size(kByLevel) - 1; level >= 0 && !is_exact; --level) {
    const Dot dot = kByLevel[level];
    if (run_steps < least_steps_for_burst(traits(dot).burst_steps)) continue;
    add_rung(dot, safe[level]);
    is_exact = safe[level] == 255;
  }
  if (!is_exact) add_rung(Dot::kWiden, 255);
  static_assert(offsetof(DotLadder, rungs) == 15);
  return std::bit_cast<DotLadder>(std::array{dots, largest | rungs << 56});
}

// Only the two multiplications of Dot::kPairs leave other units idle. On Zen 1, pipelining slows
// widening dots by 2% to 11%, and 3x3 depthwise layers by 28%.
bool can_wait(AccessKey access) {
  return access.target == Target::kAvx2 && access.dot == Dot::kPairs &&
         access.reading == Reading::kShared && !has_streams(access.fetch);
}

bool offers(AccessKey access) {
  if (access.pipelined && !can_wait(access)) return false;
  if (access.dot == Dot::kWords) return access.reading == Reading::kShared;
  const bool has_excess = access.dot == Dot::kCrossed || access.dot == Dot::kFolded;
  if (has_excess && access.target != Target::kAvx2) return false;
  const DotTraits& dot = traits(access.dot);
  if ((access.dot == Dot::kBytes) != isa_of(access.target).vnni && !dot.float_sums) return false;
  if (access.reading == Reading::kShared) return true;
  return dot.a_format == AFormat::kBytes && dot.burst_steps == 0;
}

// That is Zen 1 and 2. On Zen 3, which has two, folding is 1.06x as fast as crossing, and
// pipelining loses 14% at a depth of 32 and 5% at 64.
bool has_one_multiplier() {
  __builtin_cpu_init();
  return __builtin_cpu_is("amdfam17h") != 0;
}

// Measured on Zen 5, by changing one figure at a time. Products are M x N x K.
constexpr Costs kCosts = {
    // With prefetching, the 32 KiB of 1 x 128 x 256 take 1.3x as long.
    .cached_b_bytes = 40 << 10,
    // From memory, four rows take 1.5x as long with one stream and 1.2x with two; eight gain
    // nothing.
    .streams = 4,
    // With four streams, 1 x 2048 x 256 takes 1.3x as long from L2, and 1 x 4096 x 1024 1.17x from
    // L3. From memory it hardly matters.
    .thin = {.most_rows = 2, .streams_from_l2 = 2, .streams_from_afar = 1},
    // From memory, 9 x 3072 x 576 took 1.7x as long as 8 rows when its tiles prefetched the next
    // block. Streaming should add only the second tile's arithmetic; on Zen 1 and 3 both ways tie.
    .short_panel_bytes = 32 << 10,
    // A wider tile has no general register left for it.
    .most_ahead_panels = 4,
    // 192 x 512 x 20000 takes 7% longer with 12, and as long with 192.
    .fewest_block_rows = 48,
    // 512 x 1024 x 4096 is within 2% from half of this to twice it.
    .l2_percent_for_bytes = 40,
    // 512 x 1024 x 1024 takes 2% longer with a quarter of the rows or with all, and 5% longer with
    // a depth of 128.
    .l2_percent_for_floats = 33,
    .most_float_rows = 192,
    .most_float_depth = 1024,
    // On Zen 3, 500 x 2048 x 2 gains 1.6x over blocks of 24 rows, and 82 x 2929 x 24 1.09x over one
    // block.
    .storing = {.most_depth = 24, .least_columns = 256, .rows = 6},
    // Cutting gains 3% to 5% at depths of 8,192 and 14,336, and loses 5% at 4,096.
    .most_uncut_chunked_depth = 5120,
    .most_chunked_bytes = 2 << 20,
    // This only bounds the scratch: times are within 3% from 128 to 4,096.
    .held_columns = 384,
    // Copying makes 24 x 1000 x 1000 take 1.4x as long and 256 x 256 x 256 1.05x, but saves 11% of
    // 1024 x 1024 x 1024.
    .most_rows_for_plain_b = 256,
    // More than one tile of rows would transpose it again and again.
    .most_rows_for_plain_columns = 8,
    // 1 x 2048 x 64 takes 1.25x as long with half the bytes, and 1.5x with 136 KiB.
    .brief_piece = {.depth = 128, .bytes = 20 << 10},
    // Within 5% for depths from 128 to 1,024.
    .lasting_piece = {.depth = 512, .bytes = 136 << 10},
    // 256 x 4 x 256 runs 2.3x as fast along the depth. At the least sizes below, both ways tie.
    .most_columns_along_depth = 4,
    .along_depth_alone = {.least_rows = 4, .least_depth = 64},
    .along_depth_left_over = {.least_rows = 16, .least_depth = 128},
    // On Zen 5, 8 columns gain 1.9x at 256 x 1000, nothing at 64 x 128, and lose 20% at 16 x 200.
    .most_lone_columns_along_depth = 8,
    .along_depth_many_alone = {.least_rows = 32, .least_depth = 128},
    // With AVX2, widening saves 13% of 64 x 256 x 512, and nothing of 3 x 48 x 512.
    .least_rows_to_widen = 3,
    .least_columns_to_widen = 33,
    // On Zen 1, crossing gains 1.2x on many rows, 1.09x on 32 x 800 x 320, and nothing on
    // 256 x 64 x 16 or on 24 columns. Converting FP16 once gains 1.24x on 50 x 260 x 1024.
    // On Zen 3, crossing would lose 7% at a depth of 27, and converting loses 3%.
    .staging = {.rows = 32,
                .rows_times_depth = 4096,
                .most_tile_rows = 6,
                .crossed_columns = 32,
                .crossed_depth = 32},
    // On Zen 3, 8 x 64 x 32 gains 1.3x and 128 x 24 x 64 1.1x. With 16 columns, or a depth of 16,
    // it would lose a tenth.
    .folding = {.least_columns = 17, .least_depth = 32, .least_products = 1 << 13},
    // On Zen 1, 256 x 1 x 256 gains 2.4x, 48 x 3 x 500 1.3x, and 64 x 4 x 64 would lose 6%.
    .swapping = {.most_columns = 4,
                 .least_rows_for_each_column = 16,
                 .least_depth_for_each_column = 48},
    // On Zen 1, 192 x 256 x K gains 11% at a depth of 32, 6% at 64 and 1.5% at 256.
    .pipelining = {.least_rows = 24, .most_depth = 256},
    // Groups of 24 take 8% longer with a quarter of this. With the next three, times are within 3%
    // from a half to twice.
    .window_pixel_bytes = 128,
    .depthwise_window_columns = 256,
    .small_group_window_columns = 64,
    .large_group_window_columns = 32,
    .most_light_group_columns = 32,
    // 260 random grouped layers on Zen 5 take 2% longer with 1.5, and up to 1.5x as long with 0.
    .most_light_overlap = 1.1,
    .sharing_lines = 6,
    // On Zen 5, a 3x3 filter on 112 x 112 gains 3x with 2 channels, 2x with 3 and nothing with 8.
    // With 3 channels it gains 7% on 32 x 32, and loses 30% on 16 x 16.
    .most_repeated_channels = 6,
    .least_repeated_pixels = 1000,
    // Fitted on Zen 5 to both algorithms' times for 100 layers, from 4 x 4 to 56 x 56 pixels and
    // from 8 to 512 channels, on four targets. Where the two are close, it errs towards the direct.
    // Widening is as on Zen 3, where it takes 1.25x as long as pairs.
    // Bursts were not timed; they get little more than the one multiplication of their step.
    .winograd = {.byte_step = 1,
                 .burst_step = 1.2F,
                 .pair_step = 1.85F,
                 .widened_step = 2.3F,
                 .filter_step = 310,
                 .patch_vector = 360,
                 .output_panel = 320},
};

}  // namespace
}  // namespace x86

constinit const Backend kX86Backend = {.supports = x86::supports,
                                       .choose_dots = x86::choose_dots,
                                       .offers = x86::offers,
                                       .has_one_multiplier = x86::has_one_multiplier,
                                       .tile_columns = x86::tile_columns,
                                       .tallest_tile = x86::tallest_tile,
                                       .arranged_bytes = x86::arranged_bytes,
                                       .arrange = x86::arrange,
                                       .generate = x86::generate,
                                       .costs = x86::kCosts};

}  // namespace briskgemm
