#include "layers/image.h"

#include <algorithm>

#include "briskgemm/detail/int8_conv.h"
#include "pack/float_weights.h"

namespace briskgemm::detail {
namespace {

constexpr i64 kSectionAlignment = 64;
// Saved layers fix this, so it doesn't follow the engine's default.
constexpr int kSavedFloatPanelColumns = 32;

i64 weight_bytes(const LayerSpec& spec) {
  if (spec.is_conv()) return packed_conv_bytes(spec.shape());
  if (spec.weight_layout() == WeightLayout::kInt8) return packed_bytes(int8_shape(spec));
  if (spec.weight_layout() == WeightLayout::kFloats) {
    return float_weights_bytes(float_weights(spec, nullptr));
  }
  return ceil_div(spec.out_channels, kBlockPanelColumns) * block_shape(spec).panel_bytes();
}

}  // namespace

ImageLayout::ImageLayout(const LayerSpec& spec) : end(kHeaderBytes) {
  const auto append = [&](i64 bytes) {
    const i64 start = end;
    end += round_up(bytes, kSectionAlignment);
    return start;
  };
  const i64 array_bytes = 4 * i64{spec.out_channels};
  if (spec.omits_bias == 0) bias = append(array_bytes);
  if (spec.weight_layout() == WeightLayout::kInt8) {
    scales = append(array_bytes);
    weight_sums = append(array_bytes);
    if (spec.zero_points != 0) zero_points = append(array_bytes);
  }
  weights = append(weight_bytes(spec));
}

Buffer allocate_image(const LayerSpec& spec) {
  const i64 bytes = ImageLayout(spec).end;
  if (spec.weight_type() != WeightType::kInt4Blocks) return allocate_buffer(bytes);
  // Four bits are chosen to save memory, so 4.5 bits a weight must not grow past 4.6.
  return allocate_buffer(bytes, std::min(kMostWastedBytes, bytes / 64));
}

Int8Shape int8_shape(const LayerSpec& spec) {
  return {.depth = spec.in_channels, .columns = spec.out_channels, .groups = 1};
}

// The depth is not cut, so that each panel is a single run of memory.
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
          .panel_columns = kSavedFloatPanelColumns,
          .panels = static_cast<int>(ceil_div(spec.out_channels, kSavedFloatPanelColumns))};
}

BlockWeightsShape block_shape(const LayerSpec& spec) {
  const bool four_bits = spec.weight_type() == WeightType::kInt4Blocks;
  return {.format = {.dot = four_bits ? Dot::kInt4Blocks : Dot::kInt8Blocks,
                     .float_scales = spec.float_scales != 0,
                     .zero_points = spec.zero_points != 0},
          .depth = spec.in_channels,
          .block_chunks = spec.block_chunks};
}

}  // namespace briskgemm::detail
