// Saves layers, and verifies saved ones.
#include <array>
#include <cstring>
#include <string>
#include <utility>

#include "base/check.h"
#include "base/preamble.h"
#include "layers/layer.h"

namespace briskgemm::detail {
namespace {

constexpr SavedFormat kFormat = {.magic = {'B', 'R', 'S', 'K', 'L', 'A', 'Y', 'R'},
                                 .noun = "layer",
                                 .newest_version = 1,
                                 .least_bytes = kHeaderBytes};

static_assert(sizeof(LayerSpec) == 140);

std::string class_name(LayerClass type) {
  constexpr std::array<const char*, 3> kNames = {"float", "uint8_t", "int8_t"};
  return std::string(type.conv ? "Conv<" : "Linear<") + kNames[static_cast<int>(type.input)] +
         ", " + kNames[static_cast<int>(type.output)] + ">";
}

LayerSpec verified_spec(const char* where, LayerClass type, Span<const u8> bytes) {
  verify_preamble(where, kFormat, bytes);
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
  return spec;
}

}  // namespace

std::vector<u8> save_layer(const Layer& layer) {
  const i64 size = ImageLayout(layer.spec).end;
  std::vector<u8> bytes(layer.image, layer.image + size);
  std::memcpy(&bytes[kPreambleBytes], &layer.spec, sizeof layer.spec);
  write_preamble(kFormat, kFormat.newest_version, bytes);
  return bytes;
}

SharedLayer load_layer(LayerClass type, Span<const u8> bytes) {
  const char* where = type.conv ? "Conv::load" : "Linear::load";
  const LayerSpec spec = verified_spec(where, type, bytes);
  Buffer storage = allocate_buffer(static_cast<i64>(bytes.size()));
  u8* image = storage.get();
  std::memcpy(image, bytes.data(), bytes.size());
  return SharedLayer(std::make_shared<Layer>(where, spec, image, std::move(storage)));
}

SharedLayer view_layer(LayerClass type, Span<const u8> bytes) {
  const char* where = type.conv ? "Conv::view" : "Linear::view";
  if (reinterpret_cast<std::uintptr_t>(bytes.data()) % alignof(float) != 0) {
    fail(where, ": bytes is at ", static_cast<const void*>(bytes.data()),
         ", which is no multiple of 4; load() takes any address");
  }
  return SharedLayer(
      std::make_shared<Layer>(where, verified_spec(where, type, bytes), bytes.data(), nullptr));
}

}  // namespace briskgemm::detail
