// Reads the weights of one output back from a Linear.
#include <cstring>
#include <utility>

#include "base/check.h"
#include "briskgemm/detail/half.h"
#include "kernel/target.h"
#include "layers/layer.h"
#include "pack/float_weights.h"
#include "quant/rotation.h"
#include "simd/float_environment.h"

namespace briskgemm::detail {
namespace {

void read_int8_row(const Layer& layer, i64 row, Span<float> to) {
  const Image& image = layer.image;
  const ImageLayout layout(image.spec);
  const auto* zero_points = section<const i32>(image.bytes, layout.zero_points);
  const i32 zero_point = zero_points != nullptr ? zero_points[row] : 0;
  const auto* panel = reinterpret_cast<const i8*>(layer.weights.data) +
                      row / kPanelColumns * layer.weights.panel_bytes;
  const i8* column = panel + row % kPanelColumns * kStepDepth;
  for (std::size_t k = 0; k < to.size(); ++k) {
    const i8 value = column[k / kStepDepth * kPanelStepBytes + k % kStepDepth];
    to[k] = static_cast<float>(value - zero_point);
  }
  // Before the scale, so that nothing overflows on the way.
  if (image.spec.rotated != 0) simd_ops<RotationOps>().rotate_back(to.data(), std::ssize(to));
  const float scale = section<const float>(image.bytes, layout.scales)[row];
  for (float& weight : to) weight *= scale;
}

void read_float_row(const Layer& layer, i64 row, Span<float> to) {
  const FloatWeights weights = float_weights(layer.image.spec, layer.weights.data);
  const auto gather = [&]<class Stored>(Stored stored, auto widen) {
    const u8* column = layer.weights.data + float_weight_index(weights, 0, row) * sizeof stored;
    for (std::size_t k = 0; k < to.size(); ++k) {
      std::memcpy(&stored, column + k * weights.panel_columns * sizeof stored, sizeof stored);
      to[k] = widen(stored);
    }
  };
  switch (weights.format) {
    case FloatFormat::kFloat32:
      gather(float{}, [](float value) { return value; });
      break;
    case FloatFormat::kFloat16:
      gather(u16{}, [](u16 bits) { return from_half(bits); });
      break;
    case FloatFormat::kBfloat16:
      gather(u16{}, [](u16 bits) { return from_bfloat16(bits); });
      break;
  }
}

}  // namespace

void read_weight_row(const Layer& layer, int row, Span<float> weights) {
  const DefaultFloatEnvironment environment;
  const char* where = "Linear::read_row";
  const LayerSpec& spec = layer.image.spec;
  check_between(where, "row", row, 0, spec.out_channels - 1);
  if (std::cmp_not_equal(weights.size(), spec.in_channels)) {
    fail(where, ": weights has ", weights.size(), " elements, but in_features is ",
         spec.in_channels);
  }
  check_not_null(where, "weights", weights.data());
  switch (spec.weight_layout()) {
    case WeightLayout::kInt8:
      read_int8_row(layer, row, weights);
      break;
    case WeightLayout::kFloats:
      read_float_row(layer, row, weights);
      break;
    case WeightLayout::kBlocks:
      read_block_column(block_shape(spec), layer.weights.data, row, weights.data());
      break;
  }
}

}  // namespace briskgemm::detail
