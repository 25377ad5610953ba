// Saves layers, and verifies saved ones.
#include <array>
#include <cstring>
#include <string>
#include <utility>

#include "base/check.h"
#include "base/preamble.h"
#include "briskgemm/saved_layers.h"
#include "layers/layer.h"
#include "simd/float_environment.h"

namespace briskgemm {
namespace detail {
namespace {

constexpr SavedFormat kFormat = {.magic = {'B', 'R', 'S', 'K', 'L', 'A', 'Y', 'R'},
                                 .noun = "layer",
                                 .newest_version = kNewestLayerVersion,
                                 .least_bytes = kHeaderBytes};

static_assert(sizeof(LayerSpec) == 152);

std::string class_name(LayerClass type) {
  constexpr std::array<const char*, 3> kNames = {"float", "uint8_t", "int8_t"};
  return std::string(type.conv ? "Conv<" : "Linear<") + kNames[std::to_underlying(type.input)] +
         ", " + kNames[std::to_underlying(type.output)] + ">";
}

// The result borrows `bytes`.
Image verified_image(const char* where, LayerClass type, Span<const u8> bytes) {
  const u64 version = verify_preamble(where, kFormat, bytes);
  LayerSpec spec;
  std::memcpy(&spec, bytes.data() + kPreambleBytes, sizeof spec);
  spec.check(where);
  const std::string saved = class_name({spec.is_conv(), spec.input_type(), spec.output_type()});
  if (saved != class_name(type)) {
    fail(where, ": the bytes hold a ", saved, ", not a ", class_name(type));
  }
  const auto size = static_cast<i64>(bytes.size());
  const i64 needed = ImageLayout(spec).end;
  if (size != needed) fail(where, ": there are ", size, " bytes, but the layer needs ", needed);
  return {.spec = spec, .version = version, .bytes = bytes.data(), .storage = nullptr};
}

}  // namespace

std::size_t layer_bytes(const Layer& layer) { return ImageLayout(layer.image.spec).end; }

std::vector<u8> save_layer(const Layer& layer) {
  const Image& image = layer.image;
  std::vector<u8> bytes(image.bytes, image.bytes + layer_bytes(layer));
  std::memcpy(&bytes[kPreambleBytes], &image.spec, sizeof image.spec);
  write_preamble(kFormat, image.version, bytes);
  return bytes;
}

SharedLayer load_layer(LayerClass type, Span<const u8> bytes) {
  const DefaultFloatEnvironment environment;
  const char* where = type.conv ? "Conv::load" : "Linear::load";
  Image image = verified_image(where, type, bytes);
  image.storage = allocate_image(image.spec);
  std::memcpy(image.storage.get(), bytes.data(), bytes.size());
  image.bytes = image.storage.get();
  return open_layer(where, std::move(image));
}

SharedLayer view_layer(LayerClass type, Span<const u8> bytes) {
  const DefaultFloatEnvironment environment;
  const char* where = type.conv ? "Conv::view" : "Linear::view";
  if (reinterpret_cast<std::uintptr_t>(bytes.data()) % alignof(float) != 0) {
    fail(where, ": bytes is at ", static_cast<const void*>(bytes.data()),
         ", which is no multiple of 4; load() takes any address");
  }
  return open_layer(where, verified_image(where, type, bytes));
}

}  // namespace detail

std::vector<Span<const u8>> split_saved_layers(Span<const u8> bytes) {
  std::vector<Span<const u8>> layers;
  while (!bytes.empty()) {
    const std::string where = "split_saved_layers, at layer " + std::to_string(layers.size());
    const std::size_t size = first_object_bytes(where.c_str(), detail::kFormat, bytes);
    layers.emplace_back(bytes.data(), size);
    bytes = {bytes.data() + size, bytes.size() - size};
  }
  return layers;
}

}  // namespace briskgemm
