#include "checkpoint.h"

#include <array>
#include <set>

#include "json_file.h"

namespace llm {
namespace {

void read_bytes(const std::filesystem::path& path, std::uint64_t first_byte, void* to,
                std::uint64_t count) {
  std::ifstream file(path, std::ios::binary);
  file.seekg(static_cast<std::streamoff>(first_byte));
  if (!file.read(static_cast<char*>(to), static_cast<std::streamsize>(count))) {
    throw std::runtime_error("can't read " + path.string());
  }
}

Tensor::Type tensor_type(const std::string& tensor, const std::string& type) {
  if (type == "F32") return Tensor::Type::kFloat32;
  if (type == "F16") return Tensor::Type::kFloat16;
  if (type == "BF16") return Tensor::Type::kBfloat16;
  throw std::runtime_error(tensor + " is of type " + type + ", which is not supported");
}

}  // namespace

Checkpoint::Checkpoint(const std::filesystem::path& folder) {
  if (exists(folder / "model.safetensors")) {
    add_file(folder / "model.safetensors");
    return;
  }
  const std::filesystem::path index = folder / "model.safetensors.index.json";
  if (!exists(index)) throw std::runtime_error(folder.string() + " has no model.safetensors");
  const auto files = read_json(index).at("weight_map").get<std::map<std::string, std::string>>();
  std::set<std::string> shards;
  for (const auto& [tensor, file] : files) shards.insert(file);
  for (const std::string& shard : shards) add_file(folder / shard);
}

// A file holds the size of its header in 64 bits, the header in JSON, and then the numbers.
void Checkpoint::add_file(const std::filesystem::path& path) {
  const std::string damaged = path.string() + " is damaged or cut short";
  std::uint64_t header_size = 0;
  read_bytes(path, 0, &header_size, sizeof header_size);
  if (header_size > file_size(path) - sizeof header_size) throw std::runtime_error(damaged);
  std::string text(header_size, ' ');
  read_bytes(path, sizeof header_size, text.data(), header_size);
  const std::uint64_t data_start = sizeof header_size + header_size;

  Json header = Json::parse(text);
  header.erase("__metadata__");
  for (const auto& item : header.items()) {
    const Json& tensor = item.value();
    const auto [begin, end] = tensor.at("data_offsets").get<std::array<std::uint64_t, 2>>();
    if (begin > end || end > file_size(path) - data_start) throw std::runtime_error(damaged);
    entries_[item.key()] = {.file = path,
                            .type = tensor.at("dtype"),
                            .shape = tensor.at("shape"),
                            .first_byte = data_start + begin,
                            .byte_count = end - begin};
  }
}

Tensor Checkpoint::read(const std::string& name, const Shape& shape) {
  if (!has(name)) throw std::runtime_error("the checkpoint has no " + name);
  Entry& entry = entries_[name];
  if (entry.shape != shape) {
    throw std::runtime_error(name + " is " + Json(entry.shape).dump() +
                             ", but config.json makes it " + Json(shape).dump());
  }
  const Tensor::Type type = tensor_type(name, entry.type);
  std::uint64_t byte_count = type == Tensor::Type::kFloat32 ? 4 : 2;
  for (const std::int64_t size : shape) byte_count *= size;
  if (byte_count != entry.byte_count) throw std::runtime_error(name + " is damaged");

  Tensor tensor{type, std::vector<std::uint8_t>(byte_count)};
  read_bytes(entry.file, entry.first_byte, tensor.bytes.data(), byte_count);
  entry.was_read = true;
  return tensor;
}

void Checkpoint::check_all_were_read() const {
  for (const auto& [name, entry] : entries_) {
    // Old checkpoints store the frequencies that follow from config.json.
    if (!entry.was_read && !name.ends_with("rotary_emb.inv_freq")) {
      throw std::runtime_error("the checkpoint has " + name + ", which is not supported");
    }
  }
}

}  // namespace llm
