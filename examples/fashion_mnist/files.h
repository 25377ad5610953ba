// The model and the images that train.py writes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

// A fully connected layer. A quantized value q stands for scale * (q - zero_point).
struct Layer {
  int inputs;
  int outputs;
  float input_scale;
  std::int32_t input_zero_point;
  std::vector<std::int8_t> weights;  // inputs x outputs; their zero point is 0.
  std::vector<float> weight_scales;  // One for each output.
  std::vector<float> bias;
  std::vector<float> float_weights;  // The weights before quantization, for comparison.
};

struct Images {
  int count;
  int pixels_each;
  std::vector<std::uint8_t> pixels;
  std::vector<std::uint8_t> labels;
};

// These throw std::runtime_error if the file is missing or damaged, or if the layers don't fit
// together and take `inputs` values.
Images read_images(const std::string& path);
std::vector<Layer> read_model(const std::string& path, int inputs);
