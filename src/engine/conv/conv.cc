// The way into convolution: checks, then a GEMM or a series of passes.
#include <algorithm>

#include "base/check.h"
#include "engine/conv/execute_pass.h"
#include "engine/conv/regions.h"
#include "engine/execute_kernel.h"

namespace briskgemm::detail {
namespace {

bool is_pointwise(const ConvShape& shape) {
  return shape.groups == 1 &&
         std::all_of(shape.axes.begin(), shape.axes.end(), [&](const ConvAxis& axis) {
           return axis.kernel == 1 && axis.stride == 1 && axis.pad_before == 0 &&
                  axis.pad_after == 0 && (!shape.transposed || axis.output_pad == 0);
         });
}

void run_pointwise(const Int8Conv& conv, int thread_id, int num_threads) {
  const ConvShape& shape = conv.shape;
  const Activations a{
      .kind = conv.signed_input ? Activations::Kind::kInt8 : Activations::Kind::kUint8,
      .data = conv.input,
      .rows = static_cast<int>(shape.output_pixels()),
      .columns = shape.in_channels,
      .ld = shape.in_channels};
  Int8Weights b = conv.weights->passes.front().matrix;
  b.shape.depth = shape.in_channels;
  execute_int8_gemm({&a, &b, conv.to}, thread_id, num_threads);
}

[[noreturn]] void refuse_weights(const ConvShape& packed, const ConvShape& shape) {
  fail<std::logic_error>("[FBGEMM_CONV_ERROR] the weights were packed for (", packed.to_string(),
                         ") and cannot run (", shape.to_string(),
                         "); only the batch and the image size may differ");
}

}  // namespace

fbgemm::optimized_conv_t conv_path(const ConvShape& shape) {
  using Path = fbgemm::optimized_conv_t;
  shape.check("ConvFastPath");
  if (is_pointwise(shape)) return Path::pointwise;
  if (shape.groups > 1)
    return shape.in_channels == shape.groups ? Path::depthwise : Path::groupwise;
  // A lone group that fits one panel runs just as each of many would.
  const bool one_panel =
      shape.in_channels == shape.out_channels && shape.in_channels <= kPanelColumns;
  return one_panel ? Path::groupwise : Path::im2col;
}

void check_packed_for(const ConvWeights& weights, const ConvShape& shape) {
  const ConvShape& packed = weights.shape;
  const auto same = [](const ConvAxis& a, const ConvAxis& b) {
    return a.kernel == b.kernel && a.stride == b.stride && a.dilation == b.dilation &&
           a.pad_before == b.pad_before && a.pad_after == b.pad_after;
  };
  if (packed.in_channels != shape.in_channels || packed.out_channels != shape.out_channels ||
      packed.groups != shape.groups || packed.transposed != shape.transposed ||
      !std::equal(packed.axes.begin(), packed.axes.end(), shape.axes.begin(), same)) {
    refuse_weights(packed, shape);
  }
}

void run_int8_conv(const Int8Conv& conv, int thread_id, int num_threads) {
  const char* const where = conv.where;
  const ConvShape& shape = conv.shape;
  check_thread(where, thread_id, num_threads);
  shape.check_runnable(where);
  if (!conv_weights_fit(*conv.weights, shape)) refuse_weights(conv.weights->shape, shape);
  check_destination(where, conv.to, shape.output_pixels(), shape.out_channels);
  if (shape.output_pixels() == 0 || shape.out_channels == 0) return;
  if (shape.input_pixels() > 0 && shape.in_channels > 0)
    check_not_null(where, "activations", conv.input);
  if (is_pointwise(shape)) return run_pointwise(conv, thread_id, num_threads);

  check_between(where, "the activations' zero point", conv.padding, 0, 255);
  const auto starts = [&](int d) {
    return std::min<i64>(pass_period(shape, d), shape.output_size(d));
  };
  for (int t = 0; t < starts(0); ++t) {
    for (int y = 0; y < starts(1); ++y) {
      for (int x = 0; x < starts(2); ++x) {
        each_region(make_pass(shape, *conv.weights, {t, y, x}), num_threads,
                    [&](const Pass& pass) { execute_pass(conv, pass, thread_id, num_threads); });
      }
    }
  }
}

}  // namespace briskgemm::detail
