// Decides how a new layer holds its weights, and builds its image.
#include <algorithm>
#include <cstring>
#include <utility>

#include "briskgemm/detail/half.h"
#include "layers/layer.h"
#include "layers/source.h"
#include "layers/write.h"
#include "quant/rotation.h"
#include "simd/float_environment.h"

namespace briskgemm::detail {
namespace {

// For weights that arrive as integers, which are held without loss.
void choose_blocks(LayerSpec& spec, i64 block_size, Span<const float> scales,
                   Span<const i8> zero_points) {
  const auto is_half = [](float scale) { return from_half(to_half(scale, true)) == scale; };
  const i64 whole_block = std::min<i64>(block_size, spec.in_channels);
  spec.block_chunks = static_cast<i32>(ceil_div(whole_block, kChunkDepth));
  spec.float_scales = std::ranges::all_of(scales, is_half) ? 0 : 1;
  // Even if all are 0, so that the two halves of a GatedLinear agree.
  spec.zero_points = zero_points.empty() ? 0 : 1;
}

// Fills in the fields that the options leave open.
void choose_layout(LayerSpec& spec, const LayerSource& source) {
  spec.omits_bias = source.bias.empty() ? 1 : 0;
  const auto* quantized = std::get_if<QuantizedWeights>(&source.weights);
  if (spec.input_type() != Element::kFloat) {
    const auto is_set = [](i8 zero_point) { return zero_point != 0; };
    if (quantized != nullptr && std::ranges::any_of(quantized->zero_points, is_set)) {
      spec.zero_points = 1;
    }
  } else if (const auto* blocks = std::get_if<BlockWeights>(&source.weights)) {
    choose_blocks(spec, blocks->block_size, blocks->scales, blocks->zero_points);
  } else if (quantized != nullptr) {
    // Integers can't be rotated. With weights in blocks, the input gets finer scales instead.
    choose_blocks(spec, spec.in_channels, quantized->scales, quantized->zero_points);
  } else if (spec.asks_for_blocks()) {
    spec.block_chunks = 1;
  } else if (spec.weight_type() == WeightType::kInt8) {
    if (spec.in_channels > kMaxDepth) {
      // An int32 could not hold the sum of a whole row.
      spec.block_chunks = 1;
    } else if (spec.in_channels > kMostUnrotated) {
      spec.rotated = 1;
    }
  }
}

// Gives null where write_block_weights() gives up.
Buffer write_image(const char* where, const LayerSpec& spec, const LayerSource& source) {
  const ImageLayout layout(spec);
  Buffer storage = allocate_image(spec);
  u8* image = storage.get();
  std::memset(image, 0, layout.end);
  std::ranges::copy(source.bias, section<float>(image, layout.bias));
  const WriteJob job{
      .where = where, .spec = spec, .source = source, .layout = layout, .image = image};
  switch (spec.weight_layout()) {
    case WeightLayout::kInt8:
      write_int8_weights(job);
      break;
    case WeightLayout::kFloats:
      write_float_weights(job);
      break;
    case WeightLayout::kBlocks:
      if (!write_block_weights(job)) return nullptr;
      break;
  }
  return storage;
}

SharedLayer make(const char* where, LayerSpec spec, const LayerSource& source) {
  check_source(where, spec, source);
  choose_layout(spec, source);
  Buffer storage = write_image(where, spec, source);
  if (storage == nullptr) {
    spec.float_scales = 1;
    storage = write_image(where, spec, source);
  }
  const u8* bytes = storage.get();
  return open_layer(where, {.spec = spec,
                            .version = kNewestLayerVersion,
                            .bytes = bytes,
                            .storage = std::move(storage)});
}

}  // namespace

SharedLayer make_layer(LayerClass type, const LinearOptions& options, const LayerSource& source) {
  const DefaultFloatEnvironment environment;
  return make("Linear", spec_of(type, options), source);
}

SharedLayer make_layer(LayerClass type, const ConvOptions& options, const LayerSource& source) {
  const DefaultFloatEnvironment environment;
  return make("Conv", spec_of(type, options), source);
}

}  // namespace briskgemm::detail
