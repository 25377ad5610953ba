// Writes and verifies the preamble of a saved layer.
#include <array>
#include <bit>
#include <cstring>
#include <string>
#include <utility>

#include "base/check.h"
#include "base/checksum.h"
#include "layers/layer.h"

namespace briskgemm::detail {
namespace {

constexpr std::array<char, 8> kMagic = {'B', 'R', 'S', 'K', 'L', 'A', 'Y', 'R'};
constexpr u64 kVersion = 1;

// The first three fields are compared exactly, and the checksum covers all that follows them.
struct Preamble {
  std::array<char, 8> magic;
  u64 version;
  u64 bytes;
  u64 checksum;
};

static_assert(std::endian::native == std::endian::little);
static_assert(sizeof(Preamble) == kPreambleBytes && sizeof(LayerSpec) == 140);

u64 checksum_of(const u8* image, i64 bytes) {
  return checksum(image + kPreambleBytes, bytes - kPreambleBytes);
}

std::string class_name(LayerClass type) {
  constexpr std::array<const char*, 3> kNames = {"float", "uint8_t", "int8_t"};
  return std::string(type.conv ? "Conv<" : "Linear<") + kNames[static_cast<int>(type.input)] +
         ", " + kNames[static_cast<int>(type.output)] + ">";
}

LayerSpec verified_spec(const char* where, LayerClass type, Span<const u8> bytes) {
  const auto size = static_cast<i64>(bytes.size());
  check_at_least(where, "the number of bytes", size, kHeaderBytes);
  check_not_null(where, "bytes", bytes.data());
  Preamble preamble{};
  std::memcpy(&preamble, bytes.data(), sizeof preamble);
  if (preamble.magic != kMagic) fail(where, ": the bytes are not a saved layer");
  if (preamble.version != kVersion) {
    fail(where, ": the format version is ", preamble.version, ", but this release reads ",
         kVersion);
  }
  if (preamble.bytes != bytes.size()) {
    fail(where, ": there are ", size, " bytes, but the layer was saved as ", preamble.bytes);
  }
  if (size % kPreambleBytes != 0 || preamble.checksum != checksum_of(bytes.data(), size)) {
    fail(where, ": the checksum is wrong, so the bytes are damaged");
  }

  LayerSpec spec;
  std::memcpy(&spec, bytes.data() + kPreambleBytes, sizeof spec);
  spec.check(where);
  const std::string saved = class_name({spec.is_conv(), spec.input_type(), spec.output_type()});
  if (saved != class_name(type)) {
    fail(where, ": the bytes hold a ", saved, ", not a ", class_name(type));
  }
  const i64 needed = ImageLayout(spec).end;
  if (size != needed) fail(where, ": there are ", size, " bytes, but the layer needs ", needed);
  return spec;
}

}  // namespace

std::vector<u8> save_layer(const Layer& layer) {
  const i64 size = ImageLayout(layer.spec).end;
  std::vector<u8> bytes(layer.image, layer.image + size);
  std::memcpy(&bytes[kPreambleBytes], &layer.spec, sizeof layer.spec);
  const Preamble preamble{kMagic, kVersion, bytes.size(), checksum_of(bytes.data(), size)};
  std::memcpy(bytes.data(), &preamble, sizeof preamble);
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
