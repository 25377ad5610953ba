// A quantized multilayer perceptron on FBGEMM's interface. Start reading here.
#pragma once

#include <fbgemm/Fbgemm.h>
#include <omp.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

#include "files.h"

// output = input * weights + bias, for a batch of uint8 inputs with one row each.
class Int8Layer {
 public:
  // Done once: packs the weights, and works out the constants that turn an int32 sum of products
  // into the output's units.
  Int8Layer(const Layer& layer, float output_scale)
      : layer_(layer),
        weights_(kAsIs, layer.inputs, layer.outputs, layer.weights.data(), layer.outputs),
        weight_zero_points_(layer.outputs, 0),
        column_sums_(layer.outputs, 0) {
    for (std::size_t i = 0; i < layer.weights.size(); ++i) {
      column_sums_[i % layer.outputs] += layer.weights[i];  // Cancels the input's zero point.
    }
    for (const float weight_scale : layer.weight_scales) {
      sum_scales_.push_back(layer.input_scale * weight_scale);
      multipliers_.push_back(sum_scales_.back() / output_scale);
    }
  }

  // A hidden layer: its output stage adds the bias, applies ReLU and rounds to uint8.
  void run(int rows, const std::uint8_t* input, std::uint8_t* output, std::int32_t output_zero) {
    fbgemm::DoNothing<> last_stage;
    const fbgemm::ReQuantizeOutput</*FUSE_RELU=*/true, kPerChannel, /*BIAS_TYPE=*/float> stage(
        last_stage, multipliers_.data(), output_zero, layer_.input_zero_point,
        weight_zero_points_.data(), /*row_offsets=*/nullptr, column_sums_.data(),
        layer_.bias.data(), layer_.outputs, /*groups=*/1, sum_scales_.data());
    multiply(rows, input, output, stage);
  }

  // The last layer: its output stage adds the bias and gives floats.
  void run(int rows, const std::uint8_t* input, float* output) {
    fbgemm::DoNothing<float, float> last_stage;
    const fbgemm::ReQuantizeForFloat</*FUSE_RELU=*/false, kPerChannel> stage(
        last_stage, layer_.input_scale, layer_.weight_scales.data(), layer_.input_zero_point,
        weight_zero_points_.data(), /*row_offsets=*/nullptr, column_sums_.data(),
        layer_.bias.data(), layer_.outputs);
    multiply(rows, input, output, stage);
  }

 private:
  static constexpr auto kAsIs = fbgemm::matrix_op_t::NoTranspose;
  static constexpr auto kPerChannel = fbgemm::QuantizationGranularity::OUT_CHANNEL;

  // The library starts no threads. Each of ours makes the same call, and computes its own share.
  template <class Output, class Stage>
  void multiply(int rows, const std::uint8_t* input, Output* output, const Stage& stage) {
    // Weights with a zero point other than 0 would need PackAWithRowOffset here.
    fbgemm::PackAMatrix<std::uint8_t> activations(kAsIs, rows, layer_.inputs, input, layer_.inputs);
    fbgemm::fbgemmPacked(activations, weights_, output, /*C_buffer=*/nullptr, layer_.outputs, stage,
                         omp_get_thread_num(), omp_get_num_threads());
  }

  const Layer& layer_;
  fbgemm::PackBMatrix<std::int8_t> weights_;
  std::vector<std::int32_t> weight_zero_points_;
  std::vector<std::int32_t> column_sums_;
  std::vector<float> sum_scales_;
  std::vector<float> multipliers_;
};

class Int8Network {
 public:
  Int8Network(const std::vector<Layer>& model, int batch) : model_(model), batch_(batch) {
    for (std::size_t i = 0; i + 1 < model.size(); ++i) {
      layers_.emplace_back(model[i], /*output_scale=*/model[i + 1].input_scale);
      hidden_.emplace_back(std::size_t{1} * batch * model[i].outputs);
    }
    layers_.emplace_back(model.back(), /*output_scale=*/1.0f);
  }

  // Writes a score for each class of each image.
  void run(const std::uint8_t* pixels, float* scores) {
#pragma omp parallel
    {
      const std::uint8_t* input = pixels;
      for (std::size_t i = 0; i < hidden_.size(); ++i) {
        layers_[i].run(batch_, input, hidden_[i].data(), model_[i + 1].input_zero_point);
        input = hidden_[i].data();
#pragma omp barrier  // The next layer reads what other threads wrote.
      }
      layers_.back().run(batch_, input, scores);
    }
  }

 private:
  const std::vector<Layer>& model_;
  int batch_;
  std::deque<Int8Layer> layers_;  // Packed weights don't move, which rules out a vector.
  std::vector<std::vector<std::uint8_t>> hidden_;
};
