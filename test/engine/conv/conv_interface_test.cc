// What surrounds a convolution: its geometry, its packed weights and its argument checks.
#include <gtest/gtest.h>

#include "fbgemm/Fbgemm.h"
#include "support/conv_trial.h"
#include "support/refusal.h"

namespace briskgemm::test {
namespace {

using Conv1 = fbgemm::conv_param_t<1>;
using Conv2 = fbgemm::conv_param_t<2>;
using Conv3 = fbgemm::conv_param_t<3>;
using fbgemm::optimized_conv_t;

Conv2 square(int channels, int groups, int kernel = 3, int stride = 1) {
  return conv_params<2>(
      {1, channels, channels, groups, {same(8, kernel, stride), same(8, kernel, stride)}});
}

TEST(ConvParams, DeriveTheOutputSize) {
  const Conv2 forward(2, 6, 10, {11, 13}, 2, {3, 4}, {1, 2}, {0, 1, 2, 3}, {2, 1});
  EXPECT_EQ(forward.IN_DIMP, (std::array{13, 17}));
  EXPECT_EQ(forward.OUT_DIM, (std::array{9, 7}));
  EXPECT_TRUE(forward.toString().contains("11x13"));
  EXPECT_EQ(Conv1(1, 1, 1, {5}, 1, {3}, {2}, {1, 0}, {3}, {1}, true).OUT_DIM[0], 15);
  const Conv3 plain(1, 1, 1, {4, 5, 6}, 1, {1, 2, 3}, {1, 1, 1}, {});
  EXPECT_EQ(plain.dilation, (std::array{1, 1, 1}));
  EXPECT_EQ(plain.OUT_DIM, (std::array{4, 4, 4}));
}

TEST(ConvParams, RefuseNonsense) {
  const auto with = [](const ConvCase& conv) { return [conv] { conv_params<1>(conv); }; };
  EXPECT_TRUE(refuses<std::runtime_error>(with({1, 8, 9, 3, {{5}}}), {"groups", "3", "8"}));
  EXPECT_TRUE(refuses<std::runtime_error>(with({1, 9, 8, 3, {{5}}}), {"groups", "3", "8"}));
  EXPECT_TRUE(refuses(with({1, 8, 8, 0, {{5}}}), {"G is 0"}));
  EXPECT_TRUE(refuses(with({-1, 8, 8, 1, {{5}}}), {"MB is -1"}));
  EXPECT_TRUE(refuses(with({1, -8, 8, 1, {{5}}}), {"IC is -8"}));
  EXPECT_TRUE(refuses(with({1, 8, -8, 1, {{5}}}), {"OC is -8"}));
  EXPECT_TRUE(refuses(with({.axes = {{.input = -5}}}), {"IN_DIM is -5"}));
  EXPECT_TRUE(refuses(with({.axes = {{.kernel = 0}}}), {"K is 0"}));
  EXPECT_TRUE(refuses(with({.axes = {{.stride = 0}}}), {"stride is 0"}));
  EXPECT_TRUE(refuses(with({.axes = {{.pad_after = -1}}}), {"pad is -1"}));
  EXPECT_TRUE(refuses(with({.axes = {{.dilation = 0}}}), {"dilation is 0"}));
  EXPECT_TRUE(refuses(with({.axes = {{.kernel = 70000, .dilation = 70000}}}), {"dilated"}));
}

TEST(ConvFastPath, NamesTheKernel) {
  EXPECT_EQ(fbgemm::ConvFastPath(square(32, 32)), optimized_conv_t::depthwise);
  EXPECT_EQ(fbgemm::ConvFastPath(square(32, 1, 1)), optimized_conv_t::pointwise);
  EXPECT_EQ(fbgemm::ConvFastPath(square(32, 1)), optimized_conv_t::im2col);
  EXPECT_FALSE(fbgemm::fbgemmOptimizedGConv(square(32, 1)));
  for (const int channels : {2, 4, 8, 16}) {
    for (const int stride : {1, 2}) {
      const Conv2 grouped = square(8 * channels, 8, 3, stride);
      EXPECT_EQ(fbgemm::ConvFastPath(grouped), optimized_conv_t::groupwise);
      EXPECT_TRUE(fbgemm::fbgemmOptimizedGConv(grouped));
      EXPECT_EQ(fbgemm::rowOffsetBufferSizeGConv(grouped), 8 * 64 / (stride * stride));
    }
  }
  // PyTorch would change its column offsets for this answer.
  const Conv2 upward(1, 32, 32, {8, 8}, 1, {2, 2}, {2, 2}, {}, {1, 1}, {}, true);
  EXPECT_NE(fbgemm::ConvFastPath(upward), optimized_conv_t::directconv);
}

// Packs from a source that is then unmapped.
template <class Pack>
testing::AssertionResult round_trips(i64 count, const Pack& pack) {
  const std::vector<i8> weights = Random(count).values<i8>(count);
  const auto packed = pack(GuardedBuffer(weights).data());
  const GuardedBuffer<i8> unpacked(count);
  packed->unpack(unpacked.data());
  return testing::AssertionResult(unpacked.to_vector() == weights);
}

template <int D>
testing::AssertionResult conv_weights_round_trip(const ConvCase& conv) {
  i64 count = i64{conv.out_channels} * (conv.in_channels / conv.groups);
  for (const Axis& axis : conv.axes) count *= axis.kernel;
  return round_trips(count, [&](const i8* weights) {
    return std::make_unique<fbgemm::PackWeightsForConv<D>>(conv_params<D>(conv), weights);
  });
}

TEST(ConvWeights, UnpackToWhatWasPacked) {
  Random random;
  for (int round = 0; round < 600; ++round) {
    const int groups = random.pick({1, 1, random.between(2, 40)});
    const auto channels = [&] {
      return groups * random.pick({1, 1, 2, 4, 8, 16, random.between(1, 20)});
    };
    ConvCase conv = {1, channels(), channels(), groups, {}, random.one_in(3)};
    if (random.one_in(2)) conv.out_channels = conv.in_channels;
    for (int d = random.between(1, 3); d > 0; --d) {
      conv.axes.push_back(
          {9, random.between(1, 4), random.between(1, 3), 1, 0, random.between(1, 2)});
    }
    ASSERT_TRUE(conv.axes.size() == 1   ? conv_weights_round_trip<1>(conv)
                : conv.axes.size() == 2 ? conv_weights_round_trip<2>(conv)
                                        : conv_weights_round_trip<3>(conv))
        << "round " << round;
  }
}

TEST(ConvWeights, OfTheDirectEntryPointsUnpackToo) {
  for (const int channels : {2, 4, 8, 16}) {
    for (const auto op : {fbgemm::matrix_op_t::NoTranspose, fbgemm::matrix_op_t::Transpose}) {
      EXPECT_TRUE(round_trips(5 * channels * 9 * channels, [&](const i8* weights) {
        return std::make_unique<fbgemm::PackWeightMatrixForGConv<i8>>(op, square(5 * channels, 5),
                                                                      weights);
      }));
    }
  }
  for (const int taps : {1, 3, 9, 10, 25, 27, 49}) {
    EXPECT_TRUE(round_trips(37 * taps, [&](const i8* weights) {
      auto packed = std::make_unique<fbgemm::PackedDepthWiseConvMatrix>(37, taps, weights);
      EXPECT_EQ(packed->GetKernelProduct(), taps);
      return packed;
    }));
  }
}

TEST(ConvWeights, KnowTheirShape) {
  const std::vector<i8> weights(10 * 3 * 4 * 3);
  fbgemm::PackWeightsForConv<2> packed(Conv2(1, 6, 10, {9, 9}, 2, {3, 4}, {1, 1}, {}),
                                       weights.data());
  EXPECT_EQ(packed.inputChannels(), 6);
  EXPECT_EQ(packed.outputChannels(), 10);
  EXPECT_EQ(packed.groups(), 2);
  EXPECT_EQ(packed.kernelDims(), (std::array{3, 4}));
}

class ConvArguments : public testing::Test {
 protected:
  void TearDown() override { EXPECT_EQ(out, std::vector<u8>(kCount, 77)); }

  fbgemm::ReQuantizeOutput<false> stage(int columns) {
    return {last, &multiplier, 0, 0, &zero, nullptr, nullptr, nullptr, static_cast<u32>(columns)};
  }

  std::function<void()> conv(const Conv2& packed_for, const Conv2& params) {
    return [=, this] {
      fbgemm::PackWeightsForConv<2> packed(packed_for, weights_data);
      auto requantize = stage(params.OC);
      fbgemm::fbgemmConv(params, input_data, packed, out_data, buffer.data(), requantize, id, 2);
    };
  }

  std::function<void()> im2col(const Conv2& params, int depth) {
    return [=, this] {
      fbgemm::PackBMatrix<i8> b(fbgemm::matrix_op_t::NoTranspose, depth, 8, weights_data, 8);
      fbgemm::PackAWithIm2Col<u8> a(params, input_data);
      fbgemm::fbgemmPacked(a, b, out_data, buffer.data(), 8, stage(8), id, 2);
    };
  }

  std::function<void()> groupwise(const Conv2& params) {
    return [=, this] {
      fbgemm::PackWeightMatrixForGConv<i8> packed(fbgemm::matrix_op_t::Transpose, square(8, 2),
                                                  weights_data);
      fbgemm::fbgemmGroupwiseConv(params, input_data, 0, nullptr, packed, out_data, buffer.data(),
                                  stage(params.OC), id, 2);
    };
  }

  std::function<void()> depthwise(int taps = 9, int channels = 8, int stride = 1) {
    return [=, this] {
      const fbgemm::PackedDepthWiseConvMatrix packed(8, taps, weights_data);
      fbgemm::depthwise_2d_same_pad<Granularity::TENSOR, i32>(
          1, 8, 8, channels, channels, stride, 1, 0, input_data, &zero, packed, &multiplier, 0,
          out_data, nullptr, nullptr, false, nullptr, id, 2);
    };
  }

  std::function<void()> depthwise_3d(int taps = 27, int groups = 8) {
    return [=, this] {
      const fbgemm::PackedDepthWiseConvMatrix packed(8, taps, weights_data);
      fbgemm::depthwise_3d_same_pad<Granularity::TENSOR, i32>(
          conv_params<3>({1, 8, 8, groups, {same(4), same(4), same(4)}}), 0, input_data, &zero,
          packed, &multiplier, 0, out_data, nullptr, nullptr, false, nullptr, id, 2);
    };
  }

  void expect_every_door_refuses(std::string_view cause) {
    for (const Conv2& params : {square(8, 1), square(8, 1, 1), square(8, 2), square(8, 8)}) {
      EXPECT_TRUE(refuses(conv(params, params), {cause})) << params.toString();
    }
    EXPECT_TRUE(refuses(im2col(square(8, 1), 72), {cause}));
    EXPECT_TRUE(refuses(groupwise(square(8, 2)), {cause}));
    EXPECT_TRUE(refuses(depthwise(), {cause}));
    EXPECT_TRUE(refuses(depthwise_3d(), {cause}));
  }

  static constexpr int kCount = 4096;
  std::vector<u8> input = std::vector<u8>(kCount);
  std::vector<i8> weights = std::vector<i8>(70000);
  std::vector<u8> out = std::vector<u8>(kCount, 77);
  std::vector<i32> buffer = std::vector<i32>(kCount);
  const u8* input_data = input.data();
  const i8* weights_data = weights.data();
  u8* out_data = out.data();
  int id = 0;
  float multiplier = 1;
  i32 zero = 0;
  fbgemm::DoNothing<> last;
};

TEST_F(ConvArguments, NullInput) {
  input_data = nullptr;
  expect_every_door_refuses("is null");
}

TEST_F(ConvArguments, NullWeights) {
  weights_data = nullptr;
  expect_every_door_refuses("is null");
}

TEST_F(ConvArguments, NullOutput) {
  out_data = nullptr;
  expect_every_door_refuses("is null");
}

TEST_F(ConvArguments, ThreadIds) {
  for (const int bad : {-1, 2}) {
    id = bad;
    expect_every_door_refuses("thread_id is " + std::to_string(bad));
  }
}

TEST_F(ConvArguments, GeometryThatDiffersFromPackingTime) {
  const std::vector<void (*)(Conv2&)> changes = {[](Conv2& p) { p.IC = 16; },
                                                 [](Conv2& p) { p.OC = 16; },
                                                 [](Conv2& p) { p.G = 4; },
                                                 [](Conv2& p) { p.K[1] = 2; },
                                                 [](Conv2& p) { p.stride[0] = 2; },
                                                 [](Conv2& p) { p.pad[0] = 0; },
                                                 [](Conv2& p) { p.pad[3] = 0; },
                                                 [](Conv2& p) { p.dilation[1] = 2; },
                                                 [](Conv2& p) { p.transposed = true; }};
  for (const auto change : changes) {
    Conv2 params = square(8, 2);
    change(params);
    try {
      conv(square(8, 2), params)();
      ADD_FAILURE() << "accepted " << params.toString();
    } catch (const std::logic_error& error) {
      EXPECT_TRUE(std::string_view(error.what()).starts_with("[FBGEMM_CONV_ERROR]"))
          << error.what();
    }
  }
  EXPECT_TRUE(refuses<std::logic_error>(groupwise(square(16, 4))));
}

TEST_F(ConvArguments, AKernelLargerThanThePaddedImage) {
  for (const int stride : {1, 2}) {
    const Conv2 params(1, 8, 8, {3, 3}, 1, {4, 1}, {stride, stride}, {});
    EXPECT_NO_THROW(fbgemm::PackWeightsForConv<2>(params, weights_data));
    EXPECT_TRUE(refuses(conv(params, params), {"kernel", "4", "3"}));
    EXPECT_TRUE(refuses(im2col(params, 32), {"kernel", "4", "3"}));
  }
}

// The fields are public, so the constructor's checks aren't enough.
TEST_F(ConvArguments, FieldsSpoiledAfterConstruction) {
  Conv2 params = square(8, 2);
  params.MB = -1;
  EXPECT_TRUE(refuses(conv(square(8, 2), params), {"MB is -1"}));
  EXPECT_TRUE(refuses(groupwise(params), {"MB is -1"}));
  params = square(8, 1);
  params.stride[1] = 0;
  EXPECT_TRUE(refuses(conv(params, params), {"stride is 0"}));
  EXPECT_TRUE(refuses(im2col(params, 72), {"stride is 0"}));
  EXPECT_TRUE(refuses([&] { fbgemm::rowOffsetBufferSizeGConv(params); }, {"stride is 0"}));
  params = square(8, 1);
  params.G = 0;
  EXPECT_TRUE(refuses([&] { fbgemm::ConvFastPath(params); }, {"G is 0"}));
}

TEST_F(ConvArguments, MorePixelsThanAnIntCounts) {
  const Conv2 params(1, 8, 8, {70000, 70000}, 1, {1, 1}, {1, 1}, {});
  EXPECT_TRUE(refuses(conv(params, params), {"pixels"}));
  EXPECT_TRUE(refuses(im2col(params, 8), {"pixels"}));
}

TEST_F(ConvArguments, WeightsTooDeepForAnExactSum) {
  const Conv2 dense(1, 7311, 1, {3, 3}, 1, {3, 3}, {1, 1}, {});
  EXPECT_TRUE(refuses(conv(dense, dense), {"65799", "65792"}));
  const Conv2 by_channel(1, 2, 2, {257, 257}, 2, {257, 257}, {1, 1}, {});
  EXPECT_TRUE(refuses(conv(by_channel, by_channel), {"66049", "65792"}));
}

TEST_F(ConvArguments, Im2ColWithWeightsOfAnotherDepth) {
  EXPECT_TRUE(refuses(im2col(square(8, 1), 71), {"71", "72"}));
}

TEST_F(ConvArguments, Depthwise) {
  EXPECT_TRUE(refuses<std::logic_error>(depthwise(16), {"16"}));
  EXPECT_TRUE(refuses<std::logic_error>(depthwise(9, 16), {"16", "8"}));
  EXPECT_TRUE(refuses(depthwise(9, 8, 0), {"stride", "is 0"}));
  EXPECT_TRUE(refuses(depthwise(-9), {"-9"}));
  EXPECT_TRUE(refuses<std::logic_error>(depthwise_3d(9), {"9"}));
  EXPECT_TRUE(refuses<std::logic_error>(depthwise_3d(27, 4)));
}

}  // namespace
}  // namespace briskgemm::test
