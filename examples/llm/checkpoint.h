#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace llm {

using Shape = std::vector<std::int64_t>;

// Numbers as a file has them.
struct Tensor {
  enum class Type { kFloat32, kFloat16, kBfloat16 };
  Type type = Type::kFloat32;
  std::vector<std::uint8_t> bytes;
};

// The tensors in a folder's model.safetensors, or in the shards that its index names.
class Checkpoint {
 public:
  explicit Checkpoint(const std::filesystem::path& folder);

  bool has(const std::string& name) const { return entries_.contains(name); }

  // Throws if the tensor is missing, of another shape, or not of a float type.
  Tensor read(const std::string& name, const Shape& shape);

  // A tensor that nobody read belongs to a part of the model that this runtime lacks.
  void check_all_were_read() const;

 private:
  struct Entry {
    std::filesystem::path file;
    std::string type;
    Shape shape;
    std::uint64_t first_byte = 0;
    std::uint64_t byte_count = 0;
    bool was_read = false;
  };

  void add_file(const std::filesystem::path& path);

  std::map<std::string, Entry> entries_;
};

}  // namespace llm
