#include <gtest/gtest.h>
#include <cstring>
#include <fstream>
#include <iostream>
#include <iterator>
#include <numeric>
#include <string>
#include <vector>

#include "base/checksum.h"
#include "base/numbers.h"
#include "briskgemm/saved_layers.h"
#include "layers/reseal.h"
#include "layers/samples.h"
#include "support/each_target.h"
#include "support/guarded_buffer.h"
#include "support/layer_trial.h"
#include "support/refusal.h"

namespace briskgemm::test {
namespace {

using Bytes = std::vector<u8>;

// Makes the samples of the newest version.
template <class Visit>
void for_each_new_layer(const Visit& visit) {
  Random random(7);
  const auto reals = [&](int count) { return random.values<float>(count, -0.5F, 0.5F); };
  const auto from_floats = [&](const char* name, const LinearOptions& options) {
    const auto weights = reals(options.in_features * options.out_features);
    visit(name, Linear(options, weights, reals(options.out_features)));
  };
  from_floats("linear_rotated.v2",
              {.in_features = 333, .out_features = 5, .activation = Activation::silu()});
  from_floats("linear_rotated_short.v2",
              {.in_features = 45, .out_features = 17, .activation = Activation::gelu_tanh()});
  from_floats("linear_int8_blocks.v2", {.in_features = 40,
                                        .out_features = 7,
                                        .weight_type = WeightType::kInt8Blocks,
                                        .activation = Activation::tanh()});
  visit("linear_int4_blocks.v2",
        Linear({.in_features = 64, .out_features = 33, .weight_type = WeightType::kInt4Blocks},
               reals(64 * 33)));
  visit("linear_fp16.v2", Linear({.in_features = 5,
                                  .out_features = 33,
                                  .weight_type = WeightType::kFloat16,
                                  .activation = Activation::sigmoid()},
                                 reals(5 * 33)));

  const IntegerWeights blocks = random_integer_weights({.columns = 9,
                                                        .depth = 70,
                                                        .type = WeightType::kInt4Blocks,
                                                        .block_size = 64,
                                                        .float_scales = true,
                                                        .zero_points = true},
                                                       random);
  visit("linear_zero_point_blocks.v2",
        Linear({.in_features = 70, .out_features = 9, .weight_type = WeightType::kInt4Blocks},
               blocks.as_blocks()));

  const IntegerWeights channels = random_integer_weights(
      {.columns = 5, .depth = 36, .source = WeightSource::kQuantized, .zero_points = true}, random);
  const QuantizedWeights quantized = channels.as_channels();
  const std::vector<float> bias = reals(5);
  const Quantization in{0.02F, 100};
  const Quantization out{0.04F, 20};
  const Quantization added{0.01F, 60};
  visit("linear_channels.v2", Linear({.in_features = 36, .out_features = 5}, quantized, bias));
  visit("linear_static.v2", Linear<i8, u8>({.in_features = 36,
                                            .out_features = 5,
                                            .activation = Activation::leaky_relu(0.1F),
                                            .input = in,
                                            .output = out,
                                            .residual = added},
                                           quantized, bias));
  visit("conv_zero_points.v2", Conv<u8, i8>({.in_channels = 4,
                                             .out_channels = 5,
                                             .kernel = {3, 3},
                                             .padding = {1, 1},
                                             .activation = Activation::hardswish(),
                                             .input = in,
                                             .output = out,
                                             .residual = added},
                                            quantized));
}

using SavedLayer = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(SavedLayer);

TEST_P(SavedLayer, IsTheSameBytesAsTheSample) {
  for_each_new_layer([]<class Layer>(const char* name, const Layer& layer) {
    EXPECT_TRUE(layer.save() == read_sample(name)) << name;
    EXPECT_EQ(results(Layer::load(layer.save())), results(layer)) << name;
  });
}

TEST_P(SavedLayer, EveryVersionRunsFromAReadOnlyMapping) {
  for_each_sample([]<class Layer>(const Sample<Layer>& sample) {
    const Bytes bytes = read_sample(sample.name);
    for (const Guard guard : {Guard::kBehind, Guard::kBefore}) {
      const GuardedBuffer<u8> mapping(bytes, guard);
      mapping.make_read_only();
      const Layer viewed = Layer::view(mapping);
      EXPECT_EQ(results(viewed), sample.results) << sample.name;
      EXPECT_TRUE(viewed.save() == bytes) << sample.name;
    }
  });
}

TEST_P(SavedLayer, LoadsFromAnyAddressAndIsViewedAtMultiplesOfFour) {
  for_each_sample([]<class Layer>(const Sample<Layer>& sample) {
    Bytes memory = read_sample(sample.name);
    const std::size_t size = memory.size();
    memory.insert(memory.begin(), 0);
    EXPECT_TRUE(refuses([&] { Layer::view({&memory[1], size}); }, {"multiple of 4"}));
    const Layer loaded = Layer::load({&memory[1], size});
    memory.insert(memory.begin(), 3, 0);
    EXPECT_EQ(results(Layer::view({&memory[4], size})), sample.results) << sample.name;
    std::fill(memory.begin(), memory.end(), 0);
    EXPECT_EQ(results(loaded), sample.results) << sample.name;
  });
}

// For a new format version, under new names. It prints what samples.h needs.
TEST(LayerFile, DISABLED_WriteSamples) {
  for_each_new_layer([](const char* name, const auto& layer) {
    const Bytes bytes = layer.save();
    std::ofstream file(sample_path(name), std::ios::binary);
    EXPECT_FALSE(std::copy(bytes.begin(), bytes.end(), std::ostreambuf_iterator(file)).failed());
    std::cout << name << " 0x" << std::hex << results(layer) << '\n';
  });
}

TEST(LayerFile, AViewReadsTheWeightsInPlace) {
  for_each_sample([]<class Layer>(const Sample<Layer>& sample) {
    Bytes bytes = read_sample(sample.name);
    const Layer viewed = Layer::view(bytes);
    // On some targets, grouped layers run on a rearranged copy.
    if constexpr (requires { viewed.options().groups; }) {
      if (viewed.options().groups > 1) return;
    }
    // The second half of these files is packed weights.
    std::fill(bytes.begin() + std::ssize(bytes) / 2, bytes.end(), 0);
    EXPECT_NE(results(viewed), sample.results) << sample.name;
  });
}

TEST(LayerFile, SeveralFollowEachOther) {
  Bytes file;
  EXPECT_TRUE(split_saved_layers(file).empty());
  for_each_sample([&](const auto& sample) {
    std::ranges::copy(read_sample(sample.name), std::back_inserter(file));
  });
  const GuardedBuffer<u8> mapping(file);
  const std::vector<Span<const u8>> layers = split_saved_layers(mapping);
  std::size_t next = 0;
  for_each_sample([&]<class Layer>(const Sample<Layer>& sample) {
    EXPECT_EQ(results(Layer::view(layers.at(next++))), sample.results) << sample.name;
  });
  EXPECT_EQ(next, layers.size());

  const std::string last = "at layer " + std::to_string(next - 1);
  EXPECT_TRUE(refuses([&] { split_saved_layers({file.data(), file.size() - 1}); }, {last}));
  file[layers[0].size()] ^= 1;
  EXPECT_TRUE(refuses([&] { split_saved_layers(file); }, {"at layer 1", "not a saved layer"}));
}

TEST(LayerFile, DamageToAnyByteIsRefused) {
  Random random;
  for_each_sample([&]<class Layer>(const Sample<Layer>& sample) {
    Bytes bytes = read_sample(sample.name);
    for (std::size_t i = 0; i < bytes.size(); ++i) {
      const u8 flip = 1 << random.between(0, 7);
      bytes[i] ^= flip;
      ASSERT_TRUE(refuses([&] { i % 2 == 0 ? Layer::view(bytes) : Layer::load(bytes); }))
          << sample.name << " at " << i;
      bytes[i] ^= flip;
    }
  });
}

TEST(LayerFile, EveryOtherLengthIsRefused) {
  const Bytes whole = read_sample("linear_int8.v1");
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
  const Bytes bytes = read_sample("linear_int8.v1");
  EXPECT_TRUE(refuses([&] { Linear<u8>::load(bytes); },
                      {"hold a Linear<float, float>", "not a Linear<uint8_t, uint8_t>"}));
  EXPECT_TRUE(
      refuses([&] { Conv<i8, u8>::load(read_sample("linear_static.v1")); }, {"not a Conv"}));
  EXPECT_TRUE(refuses([&] { Linear<>::load({nullptr, 256}); }, {"bytes is null"}));

  // Past the checksum, as if a faulty writer had made the file.
  const auto with_word = [&](int offset, u32 word, std::string_view cause) {
    Bytes changed = bytes;
    std::memcpy(&changed[offset], &word, sizeof word);
    reseal(changed);
    return refuses([&] { Linear<>::load(changed); }, {cause});
  };
  EXPECT_TRUE(with_word(0, 0, "not a saved layer"));
  EXPECT_TRUE(with_word(8, 3, "version is 3"));
  EXPECT_TRUE(with_word(32, 4, "dimensions is 4"));
  EXPECT_TRUE(with_word(36, 3, "input type is 3"));
  EXPECT_TRUE(with_word(40, 1, "output type is 1"));
  EXPECT_TRUE(with_word(52, 1000, "the layer needs"));
  EXPECT_TRUE(with_word(56, 13, "groups is 13"));
  EXPECT_TRUE(with_word(100, 3, "axis 0 is not in use"));
  EXPECT_TRUE(with_word(44, 4, "block size in 32s is 0"));
  EXPECT_TRUE(with_word(64, 8, "function is 8"));
  EXPECT_TRUE(with_word(176, 2, "block size in 32s is 2"));
  EXPECT_TRUE(with_word(180, 0x1, "float scales is 1"));
  EXPECT_TRUE(with_word(180, 0x100, "zero points is 1"));
  EXPECT_TRUE(with_word(180, 0x20000, "rotation is 2"));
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
