#include "layers/layer.h"

#include <utility>

#include "engine/conv/small_conv.h"
#include "pack/folding.h"

namespace briskgemm::detail {
namespace {

Span<const u8> weight_section(const Image& image) {
  const ImageLayout layout(image.spec);
  return {image.bytes + layout.weights, static_cast<std::size_t>(layout.end - layout.weights)};
}

Weights view_matrix(const Image& image, std::vector<i32>& column_excess) {
  const LayerSpec& spec = image.spec;
  if (spec.is_conv()) return Weights{};
  const Span<const u8> bytes = weight_section(image);
  if (spec.weight_layout() == WeightLayout::kInt8) {
    Int8Weights matrix = adopt_weights(int8_shape(spec), bytes.data(), std::ssize(bytes));
    column_excess = add_column_excess(matrix);
    return view_weights(matrix);
  }
  if (spec.weight_layout() == WeightLayout::kFloats) {
    return view_weights(float_weights(spec, bytes.data()));
  }
  return view_block_weights(bytes.data(), block_shape(spec).format, spec.in_channels,
                            spec.out_channels, spec.block_chunks);
}

std::shared_ptr<const ConvWeights> view_filters(const Image& image) {
  if (!image.spec.is_conv()) return nullptr;
  const Span<const u8> bytes = weight_section(image);
  return adopt_conv_weights(image.spec.shape(), bytes.data(), std::ssize(bytes));
}

Activations::Kind input_kind_of(const LayerSpec& spec) {
  using Kind = Activations::Kind;
  if (spec.input_type() == Element::kUint8) return Kind::kUint8;
  if (spec.input_type() == Element::kInt8) return Kind::kInt8;
  if (spec.weight_layout() == WeightLayout::kFloats) return Kind::kFloats;
  if (spec.weight_layout() == WeightLayout::kBlocks) return Kind::kFloatsByChunk;
  return spec.rotated != 0 ? Kind::kRotatedFloatsByRow : Kind::kFloatsByRow;
}

SumKind sum_kind_of(const LayerSpec& spec, const Weights& weights) {
  if (spec.weight_layout() != WeightLayout::kInt8) {
    return {.dot = weights.format.dot, .depth = spec.depth()};
  }
  return {
      .dot = Dot::kBytes, .depth = spec.depth(), .by_row = spec.input_type() == Element::kFloat};
}

// It reads the members before Layer::kept.
KeptProduct keep_product(const Layer& layer) {
  const Destination to{.epilogue = &layer.epilogue.plain(),
                       .ldc = layer.image.spec.out_channels,
                       .lowered = &layer.epilogue.lowered()};
  if (layer.conv != nullptr) return keep_patch_product(*layer.conv, to);
  return {layer.input_kind, layer.weights, to, layer.weights.depth};
}

}  // namespace

Layer::Layer(const char* where, Image opened)
    : image(std::move(opened)),
      weights(view_matrix(image, column_excess)),
      input_kind(input_kind_of(image.spec)),
      shape(image.spec.shape()),
      conv(view_filters(image)),
      epilogue(where, image, sum_kind_of(image.spec, weights)),
      kept(keep_product(*this)) {}

SharedLayer open_layer(const char* where, Image image) {
  return SharedLayer(std::make_shared<Layer>(where, std::move(image)));
}

}  // namespace briskgemm::detail
