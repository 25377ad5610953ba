// Opens an image: views its weights and works out the epilogue.
#include "layers/layer.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "base/check.h"
#include "pack/float_weights.h"

namespace briskgemm::detail {
namespace {

constexpr i64 kSectionAlignment = 64;
constexpr int kPanelColumns = 32;

i64 weight_bytes(const LayerSpec& spec) {
  if (spec.is_conv()) return packed_conv_bytes(spec.shape());
  if (spec.weight_type() == WeightType::kInt8) return packed_bytes(int8_shape(spec));
  return float_weights_bytes(float_weights(spec, nullptr));
}

// The byte that stands for `real`.
float quantized_bound(float real, const LayerSpec& spec) {
  const auto [least, most] = range_of(spec.output_type());
  const double byte = std::nearbyint(double{real} / spec.output.scale) + spec.output.zero_point;
  return static_cast<float>(std::clamp<double>(byte, least, most));
}

// Scales that are each fine may still be too far apart for their product to be a float.
float finite_ratio(const char* where, const char* name, double ratio) {
  if (!(std::abs(ratio) <= std::numeric_limits<float>::max())) {
    fail(where, ": ", name, " is ", ratio, ", which is beyond a float");
  }
  return static_cast<float>(ratio);
}

// Turns an epilogue for float output into one for bytes.
void requantize_output(const char* where, Layer& layer) {
  const LayerSpec& spec = layer.spec;
  Epilogue& epilogue = layer.epilogue;
  // GELU works on real numbers, so there the output's scale comes after it.
  const double unit = spec.gelu != 0 ? 1 : spec.output.scale;
  for (int j = 0; j < spec.out_channels; ++j) {
    const double sum_scale = double{spec.input.scale} * epilogue.scales[j];
    layer.multipliers.push_back(
        finite_ratio(where, "input.scale * a weight scale / output.scale", sum_scale / unit));
    layer.bias_in_sum_units.push_back(finite_ratio(where, "a bias / (input.scale * weight scale)",
                                                   epilogue.float_bias[j] / sum_scale));
  }
  epilogue.output = spec.output_type() == Element::kInt8 ? Output::kInt8 : Output::kUint8;
  epilogue.scales = layer.multipliers.data();
  epilogue.float_bias = layer.bias_in_sum_units.data();
  epilogue.residual_scale =
      finite_ratio(where, "residual.scale / output.scale", spec.residual.scale / unit);
  epilogue.residual_zero_point = spec.residual.zero_point;
  if (spec.gelu != 0) epilogue.after_function_scale = 1 / spec.output.scale;
  epilogue.c_zero_point = spec.output.zero_point;
  epilogue.min = quantized_bound(spec.min, spec);
  epilogue.max = quantized_bound(spec.max, spec);
}

void check_arrays(const char* where, const Epilogue& epilogue, const LayerSpec& spec) {
  for (int j = 0; j < spec.out_channels; ++j) {
    const float bias = epilogue.float_bias[j];
    if (!std::isfinite(bias)) fail(where, ": bias[", j, "] is ", bias, ", but must be finite");
    if (epilogue.scales == nullptr) continue;
    const float scale = epilogue.scales[j];
    if (scale < 0 || !std::isnormal(scale)) {
      fail(where, ": scales[", j, "] is ", scale, ", but must be positive and normal");
    }
    finite_ratio(where, "input.scale * a weight scale", double{spec.input.scale} * scale);
  }
}

}  // namespace

Int8Shape int8_shape(const LayerSpec& spec) { return {spec.in_channels, spec.out_channels, 1}; }

// One block, so that each panel is a single run of memory. Saved layers fix this layout, so it
// doesn't follow the engine's defaults.
FloatWeights float_weights(const LayerSpec& spec, const void* data) {
  FloatFormat format = FloatFormat::kFloat32;
  if (spec.weight_type() == WeightType::kFloat16) format = FloatFormat::kFloat16;
  if (spec.weight_type() == WeightType::kBfloat16) format = FloatFormat::kBfloat16;
  return {.data = data,
          .format = format,
          .depth = spec.in_channels,
          .columns = spec.out_channels,
          .block_depth = spec.in_channels,
          .last_depth = spec.in_channels,
          .panel_columns = kPanelColumns,
          .panels = static_cast<int>(ceil_div(spec.out_channels, kPanelColumns))};
}

ImageLayout::ImageLayout(const LayerSpec& spec) {
  const i64 array_bytes = round_up(4 * i64{spec.out_channels}, kSectionAlignment);
  const i64 int8_array_bytes = spec.weight_type() == WeightType::kInt8 ? array_bytes : 0;
  scales = bias + array_bytes;
  weight_sums = scales + int8_array_bytes;
  weights = weight_sums + int8_array_bytes;
  end = weights + round_up(weight_bytes(spec), kSectionAlignment);
}

Layer::Layer(const char* where, const LayerSpec& checked_spec, const u8* bytes, Buffer owned)
    : spec(checked_spec), shape(spec.shape()), image(bytes), storage(std::move(owned)) {
  const ImageLayout layout(spec);
  const u8* weights = image + layout.weights;
  if (spec.is_conv()) {
    conv = adopt_conv_weights(shape, weights, layout.end - layout.weights);
  } else if (spec.weight_type() == WeightType::kInt8) {
    int8 = adopt_weights(int8_shape(spec), weights, layout.end - layout.weights);
  } else {
    floats = float_weights(spec, weights);
  }

  epilogue.output = Output::kFloat;
  epilogue.granularity = Granularity::kColumn;
  epilogue.float_bias = reinterpret_cast<const float*>(image + layout.bias);
  epilogue.function = static_cast<ActivationFunction>(spec.gelu);
  epilogue.min = spec.min;
  epilogue.max = spec.max;
  if (spec.weight_type() == WeightType::kInt8) {
    epilogue.scales = reinterpret_cast<const float*>(image + layout.scales);
    epilogue.column_offsets = reinterpret_cast<const i32*>(image + layout.weight_sums);
  }
  if (spec.input_type() != Element::kFloat) {
    epilogue.a_scale = spec.input.scale;
    epilogue.a_zero_point = spec.input.zero_point - range_of(spec.input_type()).least;
  }
  check_arrays(where, epilogue, spec);
  if (spec.output_type() != Element::kFloat) requantize_output(where, *this);
}

}  // namespace briskgemm::detail
