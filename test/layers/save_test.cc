#include <gtest/gtest.h>
#include <cstring>
#include <fstream>
#include <iterator>
#include <numeric>
#include <string>
#include <vector>

#include "base/checksum.h"
#include "base/numbers.h"
#include "briskgemm/conv.h"
#include "briskgemm/linear.h"
#include "layers/model.h"
#include "layers/reseal.h"
#include "support/each_target.h"
#include "support/guarded_buffer.h"
#include "support/refusal.h"

namespace briskgemm::test {
namespace {

using Bytes = std::vector<u8>;

// The layers in data/layers/. Every later release must open those files, so they never change.
template <class Visit>
void for_each_sample(const Visit& visit) {
  Random random(7);
  const auto values = [&](int count) { return random.values<float>(count, -0.5F, 0.5F); };
  const auto linear = [&]<class Layer>(const char* name, Layer*, const LinearOptions& options) {
    const auto weights = values(options.in_features * options.out_features);
    visit(name, Layer(options, weights, values(options.out_features)));
  };
  const auto conv = [&]<class Layer>(const char* name, Layer*, const ConvOptions& options) {
    const auto weights = values(std::accumulate(
        options.kernel.begin(), options.kernel.end(),
        options.in_channels / options.groups * options.out_channels, std::multiplies<>()));
    visit(name, Layer(options, weights, values(options.out_channels)));
  };
  Linear<float>* floats = nullptr;
  linear("linear_int8", floats, {13, 70, WeightType::kInt8, Activation::gelu()});
  linear("linear_fp16", floats, {5, 33, WeightType::kFloat16, Activation::relu()});
  linear("linear_bf16", floats, {5, 33, WeightType::kBfloat16});
  linear("linear_fp32", floats, {5, 33, WeightType::kFloat32, Activation::clamp(-1, 2)});
  const Quantization in{0.02F, 100};
  const Quantization out{0.04F, 20};
  const Quantization added{0.01F, 60};
  linear("linear_static", static_cast<Linear<i8, u8>*>(nullptr),
         {9, 5, WeightType::kInt8, Activation::relu6(), in, out, added});
  Conv<u8, i8>* bytes = nullptr;
  const auto convolution = [&](const char* name, ConvOptions options) {
    options.input = in;
    options.output = out;
    options.residual = added;
    conv(name, bytes, options);
  };
  convolution("conv_dense", {3, 5, {3, 2}, {2, 1}, {1, 0}, {0, 2}, {1, 2}});
  convolution("conv_depthwise",
              {.in_channels = 6, .out_channels = 6, .kernel = {3, 3}, .groups = 6});
  convolution("conv_grouped", {.in_channels = 16, .out_channels = 16, .kernel = {3}, .groups = 4});
  convolution("conv_transposed", {.in_channels = 2,
                                  .out_channels = 3,
                                  .kernel = {1, 2, 3},
                                  .stride = {1, 1, 2},
                                  .transposed = true,
                                  .output_padding = {0, 0, 1}});
}

std::string sample_path(const std::string& name) {
  return BRISKGEMM_TEST_DATA "/layers/" + name + ".v1";
}

Bytes read_sample(const std::string& name) {
  std::ifstream file(sample_path(name), std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

template <class In, class Out>
std::vector<Out> results(const Linear<In, Out>& layer) {
  Random random;
  const LinearOptions options = layer.options();
  auto output = random_activations<Out>(random, 3 * i64{options.out_features});
  layer.run_with_residual(random_activations<In>(random, 3 * i64{options.in_features}), output,
                          output);
  return output;
}

template <class In, class Out>
std::vector<Out> results(const Conv<In, Out>& layer) {
  Random random;
  const ConvOptions options = layer.options();
  const Dims size(std::vector<int>(options.kernel.size(), 5));
  const auto elements = [](const Dims& image, i64 channels) {
    return std::accumulate(image.begin(), image.end(), channels, std::multiplies<>());
  };
  auto output = random.values<Out>(elements(layer.output_size(size), options.out_channels));
  layer.run_with_residual(random.values<In>(elements(size, options.in_channels)), size, output,
                          output);
  return output;
}

using SavedLayer = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(SavedLayer);

TEST_P(SavedLayer, IsTheSameBytesAsTheSample) {
  for_each_sample([](const char* name, const auto& layer) {
    EXPECT_TRUE(layer.save() == read_sample(name)) << name;
  });
}

TEST_P(SavedLayer, VersionOneRunsFromAReadOnlyMapping) {
  for_each_sample([]<class Layer>(const char* name, const Layer& layer) {
    const Bytes bytes = read_sample(name);
    for (const Guard guard : {Guard::kBehind, Guard::kBefore}) {
      const GuardedBuffer<u8> mapping(bytes, guard);
      mapping.make_read_only();
      const Layer viewed = Layer::view(mapping);
      EXPECT_EQ(results(viewed), results(layer)) << name;
      EXPECT_TRUE(viewed.save() == bytes) << name;
    }
  });
}

TEST_P(SavedLayer, LoadsFromAnyAddressAndIsViewedAtMultiplesOfFour) {
  for_each_sample([]<class Layer>(const char* name, const Layer& layer) {
    Bytes memory = layer.save();
    const std::size_t size = memory.size();
    memory.insert(memory.begin(), 0);
    EXPECT_TRUE(refuses([&] { Layer::view({&memory[1], size}); }, {"multiple of 4"}));
    const Layer loaded = Layer::load({&memory[1], size});
    memory.insert(memory.begin(), 3, 0);
    EXPECT_EQ(results(Layer::view({&memory[4], size})), results(layer)) << name;
    std::fill(memory.begin(), memory.end(), 0);
    EXPECT_EQ(results(loaded), results(layer)) << name;
  });
}

// For a new format version, under new names.
TEST(LayerFile, DISABLED_WriteSamples) {
  for_each_sample([](const char* name, const auto& layer) {
    const Bytes bytes = layer.save();
    std::ofstream file(sample_path(name), std::ios::binary);
    EXPECT_FALSE(std::copy(bytes.begin(), bytes.end(), std::ostreambuf_iterator(file)).failed());
  });
}

TEST(LayerFile, AViewReadsTheWeightsInPlace) {
  for_each_sample([]<class Layer>(const char* name, const Layer& layer) {
    Bytes bytes = layer.save();
    const Layer viewed = Layer::view(bytes);
    // The second half of these files is packed weights.
    std::fill(bytes.begin() + std::ssize(bytes) / 2, bytes.end(), 0);
    EXPECT_NE(results(viewed), results(layer)) << name;
  });
}

TEST(LayerFile, DamageToAnyByteIsRefused) {
  Random random;
  for_each_sample([&]<class Layer>(const char* name, const Layer& layer) {
    Bytes bytes = layer.save();
    for (std::size_t i = 0; i < bytes.size(); ++i) {
      const u8 flip = 1 << random.between(0, 7);
      bytes[i] ^= flip;
      ASSERT_TRUE(refuses([&] { i % 2 == 0 ? Layer::view(bytes) : Layer::load(bytes); }))
          << name << " at " << i;
      bytes[i] ^= flip;
    }
  });
}

TEST(LayerFile, EveryOtherLengthIsRefused) {
  const Bytes whole = read_sample("linear_int8");
  for (std::size_t size = 0; size < whole.size() + 70; ++size) {
    if (size == whole.size()) continue;
    const GuardedBuffer<u8> bytes(size);
    std::copy_n(whole.begin(), std::min(size, whole.size()), bytes.begin());
    ASSERT_TRUE(refuses([&] { Linear<>::load(bytes); }, {std::to_string(size)}));
    reseal(bytes);
    ASSERT_TRUE(refuses([&] { Linear<>::load(bytes); })) << size;
  }
}

TEST(LayerFile, RefusalsNameTheCause) {
  const Bytes bytes = read_sample("linear_int8");
  EXPECT_TRUE(refuses([&] { Linear<u8>::load(bytes); },
                      {"hold a Linear<float, float>", "not a Linear<uint8_t, uint8_t>"}));
  EXPECT_TRUE(refuses([&] { Conv<i8, u8>::load(read_sample("linear_static")); }, {"not a Conv"}));
  EXPECT_TRUE(refuses([&] { Linear<>::load({nullptr, 256}); }, {"bytes is null"}));

  // Past the checksum, as if a faulty writer had made the file.
  const auto with_word = [&](int offset, u32 word, std::string_view cause) {
    Bytes changed = bytes;
    std::memcpy(&changed[offset], &word, sizeof word);
    reseal(changed);
    return refuses([&] { Linear<>::load(changed); }, {cause});
  };
  EXPECT_TRUE(with_word(0, 0, "not a saved layer"));
  EXPECT_TRUE(with_word(8, 2, "version is 2"));
  EXPECT_TRUE(with_word(32, 4, "dimensions is 4"));
  EXPECT_TRUE(with_word(36, 3, "input type is 3"));
  EXPECT_TRUE(with_word(40, 1, "output type is 1"));
  EXPECT_TRUE(with_word(52, 1000, "the layer needs"));
  EXPECT_TRUE(with_word(56, 13, "groups is 13"));
  EXPECT_TRUE(with_word(100, 3, "axis 0 is not in use"));
  EXPECT_TRUE(with_word(192, 0x7F800000, "bias[0] is inf"));
}

TEST(LayerFile, TheChecksumIsXxh64) {
  Bytes bytes(96);
  std::iota(bytes.begin(), bytes.end(), 0);
  EXPECT_EQ(checksum(bytes.data(), 32), 0xCBF59C5116FF32B4U);
  EXPECT_EQ(checksum(bytes.data(), 96), 0x450BAA11F6739216U);
}

}  // namespace
}  // namespace briskgemm::test
