#include "briskgemm/conv.h"

#include <gtest/gtest.h>
#include <array>
#include <vector>

#include "base/numbers.h"
#include "layers/model.h"
#include "support/each_target.h"
#include "support/guarded_buffer.h"
#include "support/threads.h"

namespace briskgemm::test {
namespace {

using Triple = std::array<int, 3>;

int volume(const Triple& size) { return size[0] * size[1] * size[2]; }

Triple coordinates(int index, const Triple& size) {
  return {index / size[2] / size[1], index / size[2] % size[1], index % size[2]};
}

// Dense, depthwise, grouped or transposed, held as three dimensions of which the last are in use.
struct Geometry {
  explicit Geometry(Random& random)
      : dimensions(random.pick({1, 2, 2, 2, 3})),
        batch(random.between(1, 2)),
        groups(random.pick({1, 1, 2, 5, 19})),
        group_inputs(groups == 1 ? random.between(1, 20) : random.pick({1, 1, 3, 4, 8})),
        group_outputs(groups == 1 ? random.between(1, 70) : random.pick({1, 2, group_inputs})),
        transposed(random.one_in(5)) {
    for (int d = 3 - dimensions; d < 3; ++d) {
      do {
        image[d] = random.between(1, dimensions == 3 ? 4 : 9);
        kernel[d] = random.between(1, 3);
        stride[d] = random.between(1, 2);
        dilation[d] = random.pick({1, 1, 2});
        before[d] = random.between(0, 2);
        after[d] = random.between(0, 2);
        extra[d] = transposed ? random.between(0, stride[d] - 1) : 0;
        const int reach = dilation[d] * (kernel[d] - 1) + 1;
        const int pads = before[d] + after[d];
        output[d] = transposed ? (image[d] - 1) * stride[d] - pads + reach + extra[d]
                               : (image[d] + pads - reach + stride[d]) / stride[d];
      } while (output[d] < 1);
    }
  }

  Dims dims(const Triple& all) const {
    return Dims(Span<const int>(&all[3 - dimensions], dimensions));
  }

  ConvOptions options() const {
    return {.in_channels = groups * group_inputs,
            .out_channels = groups * group_outputs,
            .kernel = dims(kernel),
            .stride = dims(stride),
            .padding = dims(before),
            .padding_after = dims(after),
            .dilation = dims(dilation),
            .groups = groups,
            .transposed = transposed,
            .output_padding = dims(extra)};
  }

  // The input pixel that a tap of an output pixel reads, or -1 for padding.
  int source(int pixel, int tap) const {
    const Triple out = coordinates(pixel % volume(output), output);
    const Triple at = coordinates(tap, kernel);
    int index = pixel / volume(output);
    for (int d = 0; d < 3; ++d) {
      int in = out[d] * stride[d] - before[d] + at[d] * dilation[d];
      if (transposed) {
        const int strided = out[d] + before[d] - at[d] * dilation[d];
        in = strided % stride[d] == 0 ? strided / stride[d] : -1;
      }
      if (in < 0 || in >= image[d]) return -1;
      index = index * image[d] + in;
    }
    return index;
  }

  // Both have their zero points taken off.
  std::vector<i64> sums(const std::vector<int>& input, const std::vector<int>& weights) const {
    const i64 channels = i64{groups} * group_outputs;
    std::vector<i64> result(i64{batch} * volume(output) * channels);
    for (int pixel = 0; pixel < batch * volume(output); ++pixel) {
      for (int tap = 0; tap < volume(kernel); ++tap) {
        const i64 from = source(pixel, tap);
        if (from < 0) continue;
        for (i64 j = 0; j < channels; ++j) {
          for (int c = 0; c < group_inputs; ++c) {
            result[pixel * channels + j] +=
                i64{input[(from * groups + j / group_outputs) * group_inputs + c]} *
                weights[(j * volume(kernel) + tap) * group_inputs + c];
          }
        }
      }
    }
    return result;
  }

  int dimensions, batch, groups, group_inputs, group_outputs;
  bool transposed;
  Triple image{1, 1, 1}, output{1, 1, 1}, kernel{1, 1, 1}, stride{1, 1, 1}, dilation{1, 1, 1};
  Triple before{}, after{}, extra{};
};

std::ostream& operator<<(std::ostream& out, const Geometry& g) {
  return out << g.batch << " images, " << g.groups << " groups of " << g.group_inputs << " to "
             << g.group_outputs << (g.transposed ? ", transposed" : "")
             << ", {image, kernel, stride, dilation, pads} "
             << testing::PrintToString(
                    std::array{g.image, g.kernel, g.stride, g.dilation, g.before, g.after});
}

template <class In, class Out>
void check_random_layer(Random& random) {
  const Geometry geometry(random);
  ConvOptions options = geometry.options();
  options.activation = random_activation(random);
  options.input = random_quantization<In>(random, 1);
  options.output = random_quantization<Out>(random, 5);
  options.residual = random_quantization<Out>(random, 2);
  const RandomWeights weights(random, options.out_channels,
                              volume(geometry.kernel) * geometry.group_inputs);
  // Through save() and load(), so that every kind of weights is known to survive them.
  const auto layer =
      Conv<In, Out>::load(Conv<In, Out>(options, weights.quantized(), weights.bias).save());
  const Dims size = geometry.dims(geometry.image);
  ASSERT_EQ(layer.output_size(size), geometry.dims(geometry.output));

  const Guard guard = random.pick({Guard::kBehind, Guard::kBefore});
  const GuardedBuffer<In> input(
      random.values<In>(i64{geometry.batch} * volume(geometry.image) * options.in_channels), guard);
  std::vector<int> centred(input.begin(), input.end());
  for (int& value : centred) value -= options.input.zero_point;
  const std::vector<i64> sums = geometry.sums(centred, weights.centred());

  const auto residual = random_activations<Out>(random, random.one_in(2) ? sums.size() : 0);
  const GuardedBuffer<Out> added(residual, guard);
  const GuardedBuffer<Out> output(sums.size(), guard);
  const bool in_place = random.one_in(2);
  output.fill(77);
  if (in_place) std::copy(added.begin(), added.end(), output.begin());
  const int threads = random.pick({1, 1, 2, 5});
  run_in_turn(threads, [&](int id) {
    if (residual.empty()) return layer.run(input, size, output, id, threads);
    layer.run_with_residual(input, size, in_place ? output : added, output, id, threads);
  });
  ASSERT_TRUE(matches(output.to_vector(), sums, weights, options, residual))
      << geometry << ", residual of " << residual.size() << (in_place ? " in place" : "");
}

using ConvLayer = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(ConvLayer);

TEST_P(ConvLayer, MatchesTheOracle) {
  Random random;
  for_each_static_class([&]<class In, class Out>(In, Out) {
    for (int trial = 0; trial < 100 && !HasFailure(); ++trial) check_random_layer<In, Out>(random);
  });
}

TEST_P(ConvLayer, TakesFloatWeightsAndServesAnyImageSize) {
  const std::vector<float> weights = {1, 0, -1, 0.5F, 0.5F, 0.5F};
  const Conv<i8> layer({.in_channels = 1,
                        .out_channels = 2,
                        .kernel = {3},
                        .padding = {1},
                        .input = {1, -10},
                        .output = {0.5F, 0}},
                       weights);
  const std::vector<i8> input = {-9, -8, -6, -2};  // 1, 2, 4, 8.
  std::vector<i8> output(8);
  layer.run(input, {4}, output);
  EXPECT_EQ(output, (std::vector<i8>{-4, 3, -6, 7, -12, 14, 8, 12}));
  layer.run(input, {2}, output);
  EXPECT_EQ(output, (std::vector<i8>{-4, 3, 2, 3, -16, 12, 8, 12}));
}

TEST(Conv, FillsInTheDefaults) {
  const ConvOptions options =
      Conv<u8, float>(
          {.in_channels = 1, .out_channels = 1, .kernel = {1, 2}, .padding = {3, 4}, .input = {1}},
          std::vector<float>(2))
          .options();
  EXPECT_EQ(options.kernel, Dims({1, 2}));
  EXPECT_EQ(options.stride, Dims({1, 1}));
  EXPECT_EQ(options.dilation, Dims({1, 1}));
  EXPECT_EQ(options.padding, Dims({3, 4}));
  EXPECT_EQ(options.padding_after, Dims({3, 4}));
  EXPECT_EQ(options.output_padding, Dims({0, 0}));
}

}  // namespace
}  // namespace briskgemm::test
