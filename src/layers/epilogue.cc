#include "layers/epilogue.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "base/check.h"
#include "base/rounding.h"

namespace briskgemm::detail {
namespace {

void check_arrays(const char* where, const Epilogue& epilogue, const LayerSpec& spec) {
  for (int j = 0; j < spec.out_channels; ++j) {
    if (epilogue.float_bias != nullptr && !std::isfinite(epilogue.float_bias[j])) {
      fail(where, ": bias[", j, "] is ", epilogue.float_bias[j], ", but must be finite");
    }
    if (epilogue.scales != nullptr) check_channel_scale(where, j, epilogue.scales[j]);
    if (epilogue.b_zero_points != nullptr) {
      check_between(where, "a weight zero point", epilogue.b_zero_points[j], -128, 127);
    }
  }
}

Epilogue float_epilogue(const Image& image) {
  const LayerSpec& spec = image.spec;
  const ImageLayout layout(spec);
  Epilogue epilogue;
  epilogue.output = Output::kFloat;
  epilogue.granularity = Granularity::kColumn;
  epilogue.float_bias = section<const float>(image.bytes, layout.bias);
  epilogue.scales = section<const float>(image.bytes, layout.scales);
  epilogue.column_offsets = section<const i32>(image.bytes, layout.weight_sums);
  epilogue.b_zero_points = section<const i32>(image.bytes, layout.zero_points);
  epilogue.function = spec.function();
  epilogue.slope = spec.slope;
  epilogue.min = spec.min;
  epilogue.max = spec.max;
  if (spec.input_type() != Element::kFloat) {
    epilogue.a_scale = spec.input.scale;
    epilogue.a_zero_point = spec.input.zero_point - range_of(spec.input_type()).least;
  }
  return epilogue;
}

// The byte that stands for `real`.
float quantized_bound(float real, const LayerSpec& spec) {
  const auto [least, most] = range_of(spec.output_type());
  const double byte = nearest_whole(double{real} / spec.output.scale) + spec.output.zero_point;
  return static_cast<float>(std::clamp<double>(byte, least, most));
}

// Scales that are each fine may still be too far apart for their ratio to be a float.
float finite_ratio(const char* where, const char* name, double ratio) {
  if (!(std::abs(ratio) <= FLT_MAX)) {
    fail(where, ": ", name, " is ", ratio, ", which is beyond a float");
  }
  return static_cast<float>(ratio);
}

// The real number that 1 stands for once a sum is scaled. A function works on real numbers, so
// there the output's scale comes after it.
double scaled_unit(const LayerSpec& spec) {
  return spec.function() == ActivationFunction::kNone ? spec.output.scale : 1;
}

// A channel of byte output computes (sum + bias) * multiplier.
struct ChannelTerms {
  float bias;
  float multiplier;
};

ChannelTerms channel_terms(const char* where, const LayerSpec& spec, float scale, float bias) {
  const double unit = scaled_unit(spec);
  const double sum_scale = double{spec.input.scale} * scale;
  const float multiplier =
      finite_ratio(where, "input.scale * a weight scale / output.scale", sum_scale / unit);
  if (multiplier >= FLT_MIN && std::abs(bias / sum_scale) <= FLT_MAX) {
    return {.bias = static_cast<float>(bias / sum_scale), .multiplier = multiplier};
  }

  // The channel is dead or nearly so: its sum is nothing beside the bias, or beside 2^-90 units. So
  // the bias becomes a number that absorbs any int32, and the multiplier restores its size.
  constexpr float kAbsorbing = 0x1p60F;
  if (unit / spec.output.scale > 0x1p64) {
    fail(where, ": output.scale is ", spec.output.scale, " and input.scale * a weight scale is ",
         sum_scale, ", which are too small for an activation function that works on floats");
  }
  const float scaled_bias = finite_ratio(where, "a bias / output.scale", bias / unit);
  return {.bias = std::copysign(kAbsorbing, bias),
          .multiplier = std::abs(scaled_bias) / kAbsorbing};
}

// Turns an epilogue for float output into one for bytes, which points into `arrays`.
void requantize(const char* where, const LayerSpec& spec, Epilogue& epilogue,
                std::vector<float>& arrays) {
  arrays.resize(2 * i64{spec.out_channels});
  float* multipliers = arrays.data();
  float* biases = multipliers + spec.out_channels;
  const bool has_bias = epilogue.float_bias != nullptr;
  for (int j = 0; j < spec.out_channels; ++j) {
    const float bias = has_bias ? epilogue.float_bias[j] : 0;
    const ChannelTerms terms = channel_terms(where, spec, epilogue.scales[j], bias);
    multipliers[j] = terms.multiplier;
    biases[j] = terms.bias;
  }
  epilogue.output = spec.output_type() == Element::kInt8 ? Output::kInt8 : Output::kUint8;
  epilogue.a_scale = 1;
  epilogue.scales = multipliers;
  if (has_bias) epilogue.float_bias = biases;
  epilogue.residual_scale =
      finite_ratio(where, "residual.scale / output.scale", spec.residual.scale / scaled_unit(spec));
  epilogue.residual_zero_point = spec.residual.zero_point;
  epilogue.after_function_scale =
      finite_ratio(where, "1 / output.scale", scaled_unit(spec) / spec.output.scale);
  epilogue.c_zero_point = spec.output.zero_point;
  epilogue.min = quantized_bound(spec.min, spec);
  epilogue.max = quantized_bound(spec.max, spec);
}

Epilogue plain_epilogue(const char* where, const Image& image, std::vector<float>& arrays) {
  Epilogue epilogue = float_epilogue(image);
  check_arrays(where, epilogue, image.spec);
  if (image.spec.output_type() != Element::kFloat) requantize(where, image.spec, epilogue, arrays);
  return epilogue;
}

}  // namespace

LayerEpilogue::LayerEpilogue(const char* where, const Image& image, SumKind sums)
    : plain_(plain_epilogue(where, image, requantization_)),
      kept_(plain_, sums, image.spec.out_channels) {}

}  // namespace briskgemm::detail
