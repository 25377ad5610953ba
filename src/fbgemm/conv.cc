// The checks of FBGEMM's convolutions.
#include "fbgemm/conv.h"

#include <algorithm>

#include "engine/conv/conv.h"
#include "engine/conv/weights.h"
#include "fbgemm/PackConv.h"
#include "fbgemm/stages.h"

namespace briskgemm::detail {
namespace {

std::string describe_mismatch(const ConvShape& packed, const ConvShape& shape) {
  return "[FBGEMM_CONV_ERROR] the weights were packed for (" + packed.to_string() +
         ") and cannot run (" + shape.to_string() +
         "); only the batch and the image size may differ";
}

[[noreturn, gnu::cold]] void refuse_weights(const ConvShape& packed, const ConvShape& shape) {
  throw std::logic_error(describe_mismatch(packed, shape));
}

bool same_spacing(const ConvAxis& a, const ConvAxis& b) {
  return a.stride == b.stride && a.dilation == b.dilation;
}

bool same_kernel(const ConvShape& a, const ConvShape& b) {
  return a.out_channels == b.out_channels && a.transposed == b.transposed &&
         std::ranges::equal(a.axes, b.axes, {}, &ConvAxis::kernel, &ConvAxis::kernel);
}

bool differs_from_packing(const ConvWeights& weights, const ConvShape& shape) {
  const ConvShape& packed = weights.shape;
  const auto same_placing = [](const ConvAxis& a, const ConvAxis& b) {
    return same_spacing(a, b) && a.pad_before == b.pad_before && a.pad_after == b.pad_after;
  };
  return !same_kernel(packed, shape) || packed.in_channels != shape.in_channels ||
         packed.groups != shape.groups ||
         !std::ranges::equal(packed.axes, shape.axes, same_placing);
}

}  // namespace

std::string SharedConvWeights::mismatch(const ConvShape& shape) const {
  return differs_from_packing(*weights_, shape) ? describe_mismatch(weights_->shape, shape) : "";
}

// The layout of small groups depends on neither their number, the stride nor the dilation.
bool weights_fit(const ConvWeights& weights, const ConvShape& shape) {
  const ConvShape& packed = weights.shape;
  if (!same_kernel(packed, shape) ||
      packed.in_channels / packed.groups != shape.in_channels / shape.groups) {
    return false;
  }
  const bool small_groups = has_own_lanes(packed) && has_own_lanes(shape);
  if (small_groups && !shape.transposed) return true;
  return (small_groups || packed.groups == shape.groups) &&
         std::ranges::equal(packed.axes, shape.axes, same_spacing);
}

void check_packed_for(const ConvWeights& weights, const ConvShape& shape) {
  if (differs_from_packing(weights, shape)) refuse_weights(weights.shape, shape);
}

void check_weights_fit(const ConvWeights& weights, const ConvShape& shape) {
  if (!weights_fit(weights, shape)) refuse_weights(weights.shape, shape);
}

UsedZeroPoint padding_zero_point(const char* name, const ConvShape& shape, i32 value) {
  const bool padded = shape.transposed || std::ranges::any_of(shape.axes, [](const ConvAxis& axis) {
                        return axis.pad_before > 0 || axis.pad_after > 0;
                      });
  return {padded ? name : nullptr, value};
}

fbgemm::optimized_conv_t conv_path(const ConvShape& shape) {
  using Path = fbgemm::optimized_conv_t;
  shape.check("ConvFastPath");
  if (is_pointwise(shape)) return Path::pointwise;
  if (shape.groups > 1) {
    return shape.in_channels == shape.groups ? Path::depthwise : Path::groupwise;
  }
  // A lone group that fits one panel runs just as each of many would.
  const bool one_panel =
      shape.in_channels == shape.out_channels && shape.in_channels <= kPanelColumns;
  return one_panel ? Path::groupwise : Path::im2col;
}

void run_int8_conv(const ConvCall& call, const LoweredStages& stages, int thread_id,
                   int num_threads) {
  const ConvShape& shape = call.shape;
  const i64 pixels = shape.output_pixels();
  check_thread(call.where, thread_id, num_threads);
  const MatrixBytes input = image_bytes(shape, call.input);
  check_output(call.where, stages, pixels, shape.out_channels, input);
  if (pixels == 0 || shape.out_channels == 0) return;
  if (input.row_bytes > 0) check_not_null(call.where, "activations", call.input);
  if (!is_pointwise(shape)) {
    check_between(call.where, "the activations' zero point", call.padding, 0, 255);
  }
  const StageRunner runner(stages, shape.out_channels / shape.groups);
  run_convolution(
      {shape, call.input, false, static_cast<u8>(call.padding), call.weights, runner.to()},
      thread_id, num_threads);
}

}  // namespace briskgemm::detail
