// What FBGEMM's depthwise and groupwise entry points need on top of the common code.
#include <limits>
#include <vector>

#include "base/check.h"
#include "engine/conv/weights.h"
#include "fbgemm/conv.h"
#include "kernel/target.h"
#include "simd/transpose.h"

namespace briskgemm::detail {
namespace {

// The side of a kernel of 9, 25 or 49 taps, else 0.
int square_side(int taps) {
  for (const int side : {3, 5, 7}) {
    if (taps == side * side) return side;
  }
  return 0;
}

// Transposes each group's rows x columns matrix.
void transpose_groups(const i8* from, i64 groups, i64 rows, i64 columns, i8* to) {
  for (i64 group = 0; group < groups; ++group) {
    const i64 offset = group * rows * columns;
    simd_ops<TransposeOps>().bytes(rows, columns, from + offset, columns, to + offset, rows);
  }
}

i64 weight_count(const ConvShape& shape) { return i64{shape.out_channels} * shape.depth(); }

}  // namespace

std::shared_ptr<const ConvWeights> pack_channels_last(const ConvShape& shape, const i8* from) {
  packed_conv_bytes(shape);  // Checks the shape.
  std::vector<i8> plain(weight_count(shape));
  if (!plain.empty()) {
    check_not_null("PackWeightMatrixForGConv", "sdata", from);
    transpose_groups(from, shape.groups, shape.depth(), shape.out_channels / shape.groups,
                     plain.data());
  }
  return pack_conv_weights(shape, plain.data());
}

void unpack_channels_last(const ConvWeights& weights, i8* to) {
  const ConvShape& shape = weights.shape;
  std::vector<i8> plain(weight_count(shape));
  if (plain.empty()) return;
  check_not_null("unpack", "origin_buf", to);
  unpack_conv_weights(weights, plain.data());
  transpose_groups(plain.data(), shape.groups, shape.out_channels / shape.groups, shape.depth(),
                   to);
}

int row_offset_count(const ConvShape& shape) {
  constexpr const char* kWhere = "rowOffsetBufferSizeGConv";
  shape.check_runnable(kWhere);
  const i64 count = shape.output_pixels() * shape.groups;
  check_between(kWhere, "the size", count, 0, std::numeric_limits<int>::max());
  return static_cast<int>(count);
}

// Only the count of taps is known here, so this packs for the likeliest kernel with that many.
std::shared_ptr<const ConvWeights> pack_depthwise(int channels, int taps, const i8* from) {
  check_at_least("PackedDepthWiseConvMatrix", "OC", channels, 0);
  check_at_least("PackedDepthWiseConvMatrix", "kernel_prod", taps, 1);
  if (channels > 0) check_not_null("PackedDepthWiseConvMatrix", "smat", from);
  int side = square_side(taps);
  for (const int guess : {3, 5, 7}) {
    if (side == 0 && taps % (guess * guess) == 0) side = guess;
  }
  side = std::max(side, 1);
  ConvShape shape{1, channels, channels, std::max(channels, 1), false, {}};
  shape.axes[0].kernel = taps / (side * side);
  shape.axes[1].kernel = shape.axes[2].kernel = side;
  return pack_conv_weights(shape, from);
}

int depthwise_side(int taps) {
  if (square_side(taps) == 0) {
    fail<std::logic_error>("[FBGEMM_CONV_ERROR] depthwise_2d_same_pad: kernel_prod is ", taps,
                           ", but must be 9, 25 or 49");
  }
  return square_side(taps);
}

void run_depthwise(const ConvCall& call, const LoweredStages& stages, int thread_id,
                   int num_threads) {
  const ConvShape& shape = call.shape;
  const ConvShape& packed = call.weights.shape;
  if (shape.in_channels > shape.groups) {
    fail(call.where, ": G is ", shape.groups, ", but must equal IC = ", shape.in_channels);
  }
  if (shape.taps() != packed.taps() || shape.out_channels != packed.out_channels) {
    fail<std::logic_error>("[FBGEMM_CONV_ERROR] the weights have OC = ", packed.out_channels,
                           " and ", packed.taps(), " taps, and cannot run (", shape.to_string(),
                           ")");
  }
  if (shape.out_channels > 0) {
    check_not_null(call.where, "B_zero_point", stages.epilogue.b_zero_points);
    check_zero_point(call.where, stages.epilogue, {"A_zero_point", call.padding});
  }
  if (weights_fit(call.weights, shape)) return run_int8_conv(call, stages, thread_id, num_threads);

  std::vector<i8> plain(weight_count(packed));
  unpack_conv_weights(call.weights, plain.data());
  const auto repacked = pack_conv_weights(shape, plain.data());
  run_int8_conv({call.where, shape, call.input, call.padding, *repacked}, stages, thread_id,
                num_threads);
}

}  // namespace briskgemm::detail
