// The layers in data/layers/. Every later release must open those files and compute the same bits,
// so neither they nor the checksums here ever change.
#pragma once

#include <fstream>
#include <iterator>
#include <numeric>
#include <string>
#include <vector>

#include "base/checksum.h"
#include "briskgemm/conv.h"
#include "briskgemm/linear.h"
#include "layers/model.h"

namespace briskgemm::test {

inline std::string sample_path(const std::string& name) {
  return BRISKGEMM_TEST_DATA "/layers/" + name;
}

inline std::vector<u8> read_sample(const std::string& name) {
  std::ifstream file(sample_path(name), std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

template <class T>
u64 checksum_of(std::vector<T> values) {
  values.resize(round_up(std::ssize(values), 32));
  return checksum(reinterpret_cast<const u8*>(values.data()), std::ssize(values) * sizeof(T));
}

// A checksum of what the layer gives for a fixed input and residual.
template <class In, class Out>
u64 results(const Linear<In, Out>& layer) {
  Random random(1);
  const LinearOptions options = layer.options();
  auto output = random_activations<Out>(random, 3 * i64{options.out_features});
  const auto input = random_activations<In>(random, 3 * i64{options.in_features});
  layer.run_with_residual(input, output, output);
  return checksum_of(output);
}

template <class In, class Out>
u64 results(const Conv<In, Out>& layer) {
  Random random(1);
  const ConvOptions options = layer.options();
  const Dims size(std::vector<int>(options.kernel.size(), 5));
  const auto elements = [](const Dims& image, i64 channels) {
    return std::accumulate(image.begin(), image.end(), channels, std::multiplies<>());
  };
  auto output = random.values<Out>(elements(layer.output_size(size), options.out_channels));
  const auto input = random.values<In>(elements(size, options.in_channels));
  layer.run_with_residual(input, size, output, output);
  return checksum_of(output);
}

template <class Layer>
struct Sample {
  const char* name;
  u64 results;
};

template <class Visit>
void for_each_sample(const Visit& visit) {
  using FloatSample = Sample<Linear<float>>;
  using StaticSample = Sample<Linear<i8, u8>>;
  using ConvSample = Sample<Conv<u8, i8>>;
  // These results are those of release 0.1.0.
  visit(FloatSample{"linear_int8.v1", 0x5d7ac2d1290d6039U});
  visit(FloatSample{"linear_fp16.v1", 0xe26835c9a41e640eU});
  visit(FloatSample{"linear_bf16.v1", 0xee043cf06c4903bdU});
  visit(FloatSample{"linear_fp32.v1", 0x157f4c4b8ce0c41cU});
  visit(StaticSample{"linear_static.v1", 0xf56a8608941d713aU});
  visit(ConvSample{"conv_dense.v1", 0xd1bc3db717c3c457U});
  visit(ConvSample{"conv_depthwise.v1", 0x1b3cbca85bddcdcaU});
  visit(ConvSample{"conv_grouped.v1", 0x6d324df41db59109U});
  visit(ConvSample{"conv_transposed.v1", 0x4e0b907aa678eb66U});

  visit(FloatSample{"linear_rotated.v2", 0x99e19366f64d515aU});
  visit(FloatSample{"linear_rotated_short.v2", 0x65dfc58251084971U});
  visit(FloatSample{"linear_int8_blocks.v2", 0xc49d1beee3d3fd18U});
  visit(FloatSample{"linear_int4_blocks.v2", 0xd71346c45d2d7c80U});
  visit(FloatSample{"linear_fp16.v2", 0x38b3273853e95af7U});
  visit(FloatSample{"linear_zero_point_blocks.v2", 0x49dc0c344663687dU});
  visit(FloatSample{"linear_channels.v2", 0x2654235da18f8855U});
  visit(StaticSample{"linear_static.v2", 0x09aba12a6e4a155dU});
  visit(ConvSample{"conv_zero_points.v2", 0x7844ba3d54d4f7aaU});
}

}  // namespace briskgemm::test
