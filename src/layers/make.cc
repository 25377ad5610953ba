// Builds a layer's image from the caller's weights.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include "base/check.h"
#include "fbgemm/QuantUtils.h"
#include "layers/layer.h"
#include "pack/float_weights.h"

namespace briskgemm::detail {
namespace {

template <class T>
void check_array(const char* where, const char* name, Span<T> array, i64 size) {
  if (std::cmp_not_equal(array.size(), size)) {
    fail(where, ": ", name, " has ", array.size(), " elements, but the options call for ", size);
  }
  check_not_null(where, name, array.data());
}

void check_source(const char* where, const LayerSpec& spec, const LayerSource& source) {
  const i64 count = i64{spec.depth()} * spec.out_channels;
  if (source.quantized == nullptr) {
    check_array(where, "weights", source.weights, count);
  } else if (spec.weight_type() == WeightType::kInt8) {
    check_array(where, "weights.values", source.quantized->values, count);
    check_array(where, "weights.scales", source.quantized->scales, spec.out_channels);
  } else {
    fail(where, ": weight_type is ", spec.weight_code, ", but QuantizedWeights need kInt8");
  }
  if (!source.bias.empty()) check_array(where, "bias", source.bias, spec.out_channels);
}

// The largest size among `count` weights from `first` on, which must be finite.
float largest_weight(const char* where, Span<const float> weights, i64 first, i64 count) {
  float min = 0;
  float max = 0;
  fbgemm::FindMinMax(&weights[first], &min, &max, count);
  if (!std::isfinite(min) || !std::isfinite(max)) {
    const float* bad = std::find_if_not(&weights[first], weights.end(),
                                        [](float weight) { return std::isfinite(weight); });
    fail(where, ": weights[", bad - weights.data(), "] is ", *bad, ", but must be finite");
  }
  return std::max(-min, max);
}

// Symmetric, from -127 to 127.
float weight_scale(float largest, float bias, const LayerSpec& spec) {
  if (largest == 0) return 1;
  double least = std::numeric_limits<float>::min();
  // Byte output counts the bias in units of the sum. Where a channel's weights have all but
  // vanished, as batch normalization often leaves some, that count must not overflow.
  if (spec.output_type() != Element::kFloat && std::isfinite(bias)) {
    least = std::clamp(0x1p-60 * std::abs(bias) / spec.input.scale, least, 1.0);
  }
  return std::max(largest / 127, static_cast<float>(least));
}

void write_int8(const char* where, const LayerSpec& spec, const LayerSource& source,
                const ImageLayout& layout, u8* image) {
  const i64 depth = spec.depth();
  const auto* bias = reinterpret_cast<const float*>(image + layout.bias);
  auto* scales = reinterpret_cast<float*>(image + layout.scales);
  auto* sums = reinterpret_cast<i32*>(image + layout.weight_sums);

  std::vector<i8> rounded(source.weights.size());
  const i8* values = source.quantized != nullptr ? source.quantized->values.data() : rounded.data();
  for (i64 j = 0; j < spec.out_channels; ++j) {
    const i64 first = j * depth;
    if (source.quantized != nullptr) {
      scales[j] = source.quantized->scales[j];
    } else {
      scales[j] = weight_scale(largest_weight(where, source.weights, first, depth), bias[j], spec);
      fbgemm::Quantize(&source.weights[first], &rounded[first], depth, {scales[j], 0, 8});
    }
    sums[j] = std::accumulate(values + first, values + first + depth, 0);
  }

  if (spec.is_conv()) {
    pack_conv_weights(spec.shape(), values, image + layout.weights);
  } else {
    pack_weights(int8_shape(spec), values, {true, depth}, image + layout.weights);
  }
}

void write_floats(const char* where, const LayerSpec& spec, Span<const float> weights, u8* to) {
  const float largest = largest_weight(where, weights, 0, std::ssize(weights));
  if (spec.weight_type() == WeightType::kFloat16 && largest >= 65520) {
    fail(where, ": a weight of size ", largest, " is beyond kFloat16; use kBfloat16 or kFloat32");
  }
  pack_float_weights(where, float_weights(spec, nullptr), weights.data(), true, 1, to);
}

SharedLayer make(const char* where, const LayerSpec& spec, const LayerSource& source) {
  check_source(where, spec, source);
  const ImageLayout layout(spec);
  Buffer storage = allocate_buffer(layout.end);
  u8* image = storage.get();
  std::memset(image, 0, layout.end);
  std::copy(source.bias.begin(), source.bias.end(), reinterpret_cast<float*>(image + layout.bias));
  if (spec.weight_type() == WeightType::kInt8) {
    write_int8(where, spec, source, layout, image);
  } else {
    write_floats(where, spec, source.weights, image + layout.weights);
  }
  return SharedLayer(std::make_shared<Layer>(where, spec, image, std::move(storage)));
}

}  // namespace

SharedLayer make_layer(LayerClass type, const LinearOptions& options, const LayerSource& source) {
  return make("Linear", spec_of(type, options), source);
}

SharedLayer make_layer(LayerClass type, const ConvOptions& options, const LayerSource& source) {
  return make("Conv", spec_of(type, options), source);
}

}  // namespace briskgemm::detail
