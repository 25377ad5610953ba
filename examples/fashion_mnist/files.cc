#include "files.h"

#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <stdexcept>

namespace {

// Reads the little-endian values of a file that starts with an Adler-32 checksum of the rest.
class Reader {
 public:
  explicit Reader(const std::string& path) : path_(path) {
    std::ifstream file(path, std::ios::binary);
    require(file && std::filesystem::is_regular_file(path), "cannot open the file");
    bytes_.assign(std::istreambuf_iterator<char>(file), {});
    const auto checksum = value<std::uint32_t>();
    std::uint32_t low = 1;
    std::uint32_t high = 0;
    for (std::size_t i = next_; i < bytes_.size(); ++i) {
      low = (low + bytes_[i]) % 65521;
      high = (high + low) % 65521;
    }
    require(checksum == (high << 16 | low), "the file is damaged: its checksum is wrong");
  }

  template <class T>
  std::vector<T> array(std::size_t rows, std::size_t columns = 1) {
    require(rows * columns <= (bytes_.size() - next_) / sizeof(T), "the file ends too early");
    std::vector<T> values(rows * columns);
    std::memcpy(values.data(), &bytes_[next_], values.size() * sizeof(T));
    next_ += values.size() * sizeof(T);
    return values;
  }

  template <class T>
  T value() {
    return array<T>(1).front();
  }

  int size() {
    const auto size = value<std::int32_t>();
    require(size > 0, "the file holds a size of " + std::to_string(size));
    return size;
  }

  void require(bool condition, const std::string& problem) const {
    if (!condition) throw std::runtime_error(path_ + ": " + problem);
  }

  void finish() const { require(next_ == bytes_.size(), "the file is too long"); }

 private:
  std::string path_;
  std::vector<std::uint8_t> bytes_;
  std::size_t next_ = 0;
};

}  // namespace

Images read_images(const std::string& path) {
  Reader file(path);
  Images images;
  images.count = file.size();
  images.pixels_each = file.size();
  images.pixels = file.array<std::uint8_t>(images.count, images.pixels_each);
  images.labels = file.array<std::uint8_t>(images.count);
  file.finish();
  return images;
}

std::vector<Layer> read_model(const std::string& path, int inputs) {
  Reader file(path);
  std::vector<Layer> layers;
  for (int left = file.size(); left > 0; --left) {
    Layer& layer = layers.emplace_back();
    layer.inputs = file.size();
    file.require(layer.inputs == inputs, "a layer has " + std::to_string(layer.inputs) +
                                             " inputs, but gets " + std::to_string(inputs));
    layer.outputs = inputs = file.size();
    layer.input_scale = file.value<float>();
    layer.input_zero_point = file.value<std::int32_t>();
    file.require(
        layer.input_scale > 0 && layer.input_zero_point >= 0 && layer.input_zero_point <= 255,
        "a layer's scale or zero point is out of range");
    layer.weights = file.array<std::int8_t>(layer.inputs, layer.outputs);
    layer.weight_scales = file.array<float>(layer.outputs);
    layer.bias = file.array<float>(layer.outputs);
    layer.float_weights = file.array<float>(layer.inputs, layer.outputs);
  }
  file.finish();
  return layers;
}
