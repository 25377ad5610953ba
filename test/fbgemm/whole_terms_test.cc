// No term of a product or convolution is dropped or wraps.
#include <gtest/gtest.h>
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "briskgemm/outliers.h"
#include "fbgemm/problem.h"
#include "support/each_target.h"

namespace briskgemm::test::problems {
namespace {

using WholeTerms = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(WholeTerms);

TEST_P(WholeTerms, WeightZeroPointsApplyWithEveryPackerAndAnyRowOffsets) {
  for (const Sizes& sizes : {Sizes{.rows = 3, .depth = 7, .columns = 5},
                             Sizes{.rows = 530, .depth = 13, .columns = 18, .groups = 2}}) {
    Problem p(matrix(sizes));
    const Floats expected = p.expected_floats();
    const std::vector<i32> foreign(p.rows, 12345);
    const int width = p.shape.IC;
    Floats reals(p.image.begin(), p.image.end());
    for (float& real : reals) real -= static_cast<float>(p.a_zero);
    fbgemm::PackAWithRowOffset<u8> summing(kPlain, p.rows, width, p.image.data(), width, nullptr,
                                           p.shape.G);
    fbgemm::PackAWithQuantRowOffset<u8> quantizing(kPlain, p.rows, width, reals.data(), width,
                                                   nullptr, 1, p.a_zero, p.shape.G);
    for (const i32* row_offsets : {static_cast<const i32*>(nullptr), foreign.data()}) {
      const ToFloats stage = p.to_floats(row_offsets);
      for (const int threads : {1, 3}) {
        EXPECT_EQ(p.multiply(p.plain_packer(), stage, threads), expected);
        EXPECT_EQ(p.multiply(summing, stage, threads), expected);
        EXPECT_EQ(p.multiply(quantizing, stage, threads), expected);
        EXPECT_EQ(p.multiply(p.plain_packer(), Forward<ToFloats>{stage}, threads), expected);
        EXPECT_EQ(p.multiply(p.plain_packer(), Subclass(stage), threads), expected);
      }
    }
  }
}

TEST_P(WholeTerms, WeightZeroPointsApplyBehindOutliersOnThreadsThatShareAStage) {
  Problem p(matrix({.rows = 70, .depth = 33, .columns = 40}));
  const SplitWeights split = split_outliers(kTransposed, p.depth, p.columns, p.weights.data(),
                                            p.depth, 1, {.largest_dense_weight = 100});
  ASSERT_GT(split.outliers.NumOfNonZeros(), 0);
  ToFloats last = p.to_floats();
  const AddOutliers<ToFloats> stage(last, p.image.data(), p.depth, split.outliers);
  const Weights b = p.packed(split.dense.data());
  Floats c(i64{p.rows} * p.columns);
  run_at_once(3, [&](int id) {
    auto a = p.plain_packer();
    fbgemm::fbgemmPacked(a, b, c.data(), nullptr, p.columns, stage, id, 3);
  });
  EXPECT_EQ(c, p.expected_floats());
}

TEST_P(WholeTerms, WeightZeroPointsApplyInConvolutions) {
  for (const Shape& shape : convolutions()) {
    SCOPED_TRACE(shape.toString());
    Problem p(shape);
    const Floats expected = p.expected_floats();
    const std::vector<i32> foreign(p.rows, 12345);
    EXPECT_EQ(p.convolve(p.to_floats(foreign.data()), 3), expected);
    EXPECT_EQ(p.convolve(Subclass(p.to_floats(foreign.data())), 2), expected);

    fbgemm::PackAWithIm2Col<u8> a(shape, p.image.data(), nullptr, p.a_zero, nullptr,
                                  /*b_symmetric=*/true);
    ToFloats last = p.to_floats(a.getRowOffsetBuffer());
    EXPECT_EQ(p.multiply(a, last, 2), expected);
    if (!shape.transposed) {
      const SplitWeights split =
          split_outliers(shape, p.weights.data(), {.largest_dense_weight = 120});
      const AddConvOutliers stage(last, p.image.data(), shape, p.a_zero, split.outliers);
      EXPECT_EQ(p.multiply(a, stage, 2, split.dense.data()), expected);
    }

    constexpr float kMultiplier = 0x1p-12F;
    const Floats multipliers(p.columns, kMultiplier);
    Bytes c(expected.size());
    convolve_groupwise(p, p.a_zero, p.to_bytes(multipliers.data()), c.data());
    Bytes expected_bytes;
    for (const float sum : expected) expected_bytes.push_back(to_byte(sum * kMultiplier));
    EXPECT_EQ(c, expected_bytes);
  }
}

TEST_P(WholeTerms, ZeroPointTermsOfDeepSumsDoNotWrap) {
  const Shape deep_kernel(2, 7310, 3, {3, 3}, 1, {3, 3}, {1, 1}, {0, 1, 0, 1});
  for (const Shape& shape :
       {matrix({.rows = 2, .depth = 33025, .columns = 3}),
        matrix({.rows = 2, .depth = 33026, .columns = 3}),
        matrix({.rows = 2, .depth = 65792, .columns = 3, .groups = 2}), deep_kernel}) {
    for (const i32 a_zero : {0, 255}) {
      SCOPED_TRACE(testing::Message() << shape.toString() << " with zero point " << a_zero);
      Problem p(shape);
      p.a_zero = a_zero;
      push_to_extremes(p);
      const Floats expected = p.expected_floats();
      const ToFloats stage = p.to_floats();
      fbgemm::PackAWithIm2Col<u8> a(shape, p.image.data(), nullptr, a_zero);
      EXPECT_EQ(p.convolve(stage, 2), expected);
      EXPECT_EQ(p.multiply(a, stage), expected);
      EXPECT_EQ(p.multiply(a, Forward<ToFloats>{stage}), expected);
    }
  }
}

TEST_P(WholeTerms, Int32BiasesNearTheirLimitsDoNotWrap) {
  for (const Shape& shape : convolutions()) {
    SCOPED_TRACE(shape.toString());
    Problem p(shape);
    std::vector<i32> bias(p.columns);
    Floats multipliers(p.columns, 0x1p-25F);
    for (int j = 0; j < p.columns; ++j) {
      if (j % 3 == 0) bias[j] = INT32_MAX - j;
      if (j % 3 == 1) bias[j] = INT32_MIN + j;
      if (j % 3 == 2) multipliers[j] = 0x1p-12F;
    }
    const Bytes expected = p.expected<u8>([&](i64 sum, int j) {
      return to_byte(static_cast<float>(sum + bias[j]) * multipliers[j]);
    });
    const ToBytes<> stage = p.to_bytes(multipliers.data(), bias.data());
    fbgemm::PackAWithIm2Col<u8> a(shape, p.image.data(), nullptr, p.a_zero);
    EXPECT_EQ(p.convolve(stage), expected);
    EXPECT_EQ(p.convolve(stage, 3), expected);
    EXPECT_EQ(p.multiply(a, stage, 2), expected);
    EXPECT_EQ(p.multiply(a, Forward<ToBytes<>>{stage}), expected);
  }
}

TEST_P(WholeTerms, WeightZeroPointsFarOutsideInt8) {
  for (const Shape& shape : convolutions()) {
    SCOPED_TRACE(shape.toString());
    Problem p(shape);
    // The sums pass int32, but span less than 2^32.
    const i32 farthest = 16'000'000 / p.depth;
    p.b_zeros = p.random.values<i32>(p.columns, -farthest, farthest);
    p.a_zero = 3;
    EXPECT_EQ(p.convolve(p.to_floats(), 2), p.expected_floats());
  }
}

TEST(WholeTermsAccepted, AnyZeroPointWhereNothingIsPadded) {
  Problem p(three_by_three({.pad = 0}));
  EXPECT_EQ(p.multiply(fbgemm::PackAWithIm2Col<u8>(p.shape, p.image.data()), p.to_floats()),
            p.expected_floats());
}

// Caffe2 does this.
TEST(WholeTermsAccepted, ColumnOffsetsThatAreFoldedIntoTheBias) {
  constexpr float kMultiplier = 0x1p-10F;
  Problem p(three_by_three({.groups = 4}));
  const Floats multipliers(p.columns, kMultiplier);
  const i32* const offsets = p.column_offsets();
  std::vector<i32> bias(p.columns);
  for (int j = 0; j < p.columns; ++j) bias[j] = -p.a_zero * offsets[j];
  const Bytes expected =
      p.expected<u8>([](i64 sum, int) { return to_byte(static_cast<float>(sum) * kMultiplier); });
  const ToBytes<> stage(end_of_bytes, multipliers.data(), kOutputZero, 0, p.b_zeros.data(), nullptr,
                        nullptr, bias.data(), p.columns, p.shape.G);
  EXPECT_EQ(
      p.multiply(fbgemm::PackAWithIm2Col<u8>(p.shape, p.image.data(), nullptr, p.a_zero), stage),
      expected);
  Bytes groupwise(expected.size());
  convolve_groupwise(p, p.a_zero, stage, groupwise.data());
  EXPECT_EQ(groupwise, expected);
  Bytes depthwise(expected.size());
  fbgemm::depthwise_2d_same_pad<Scope::OUT_CHANNEL>(
      1, 5, 5, 4, 4, 1, 1, p.a_zero, p.image.data(), p.b_zeros.data(), {4, 9, p.weights.data()},
      multipliers.data(), kOutputZero, depthwise.data(), nullptr, bias.data());
  EXPECT_EQ(depthwise, expected);
}

// The last scale is dead. The others are powers of two, so no formula rounds before its end.
template <Scope kScope>
void expect_dead_channels_work(const Shape& shape, float dead_scale) {
  SCOPED_TRACE(testing::Message() << shape.toString() << " with scale " << dead_scale);
  Problem p(shape);
  std::ranges::fill(p.b_zeros, 0);
  int width = 1;
  if (kScope == Scope::GROUP) width = p.columns / shape.G;
  if (kScope == Scope::TENSOR) width = p.columns;
  const int first_dead = p.columns - width;
  std::fill(p.weights.begin() + i64{first_dead} * p.depth, p.weights.end(), 0);
  Floats scales(p.columns / width, 0x1p-10F);
  scales.back() = dead_scale;
  const std::vector<i32> int_bias(p.columns, 3 << 10);
  Floats float_bias(p.columns, 3);
  std::fill(float_bias.begin() + first_dead, float_bias.end(), 0);

  const auto expected = [&](int bias) {
    return p.expected<u8>([&](i64 sum, int j) -> u8 {
      return j < first_dead ? to_byte(static_cast<float>(sum + bias) * 0x1p-10F) : kOutputZero;
    });
  };
  EXPECT_EQ(p.convolve(p.to_bytes<kScope>(scales.data())), expected(0));
  EXPECT_EQ(p.convolve(p.to_bytes<kScope>(scales.data(), int_bias.data())), expected(3 << 10));
  const auto stage = p.to_bytes<kScope>(scales.data(), float_bias.data(), scales.data());
  EXPECT_EQ(p.convolve(stage, 2), expected(3 << 10));
  float_bias.back() = 3;
  EXPECT_TRUE(convolution_refuses(p, stage, {"bias[", "act_times_w_scale"}));
}

TEST_P(WholeTerms, DeadChannelsGiveTheZeroPointOrRefuseAFloatBias) {
  for (const Shape& shape : {matrix({.rows = 5, .depth = 9, .columns = 35}),
                             three_by_three({.in = 6, .out = 21, .groups = 3})}) {
    for (const float scale : {0.0F, 1e-45F, 1e-40F}) {
      expect_dead_channels_work<Scope::TENSOR>(shape, scale);
      expect_dead_channels_work<Scope::GROUP>(shape, scale);
      expect_dead_channels_work<Scope::OUT_CHANNEL>(shape, scale);
    }
  }
}

TEST_P(WholeTerms, ABiasThatCannotBeScaledIsRefusedBeforeEarlierColumnsAreWritten) {
  struct Channel {
    float bias;
    float scale;
  };
  using Stage = ToBytes<Scope::OUT_CHANNEL, float>;
  Problem p(matrix({.rows = 2, .depth = 4, .columns = 4200}));
  std::ranges::fill(p.b_zeros, 0);
  const fbgemm::CompressedSparseColumn none(p.depth, p.columns);
  const std::vector<i32> sums(p.columns);
  for (const Channel last :
       {Channel{.bias = 1, .scale = 0}, Channel{.bias = -1e30F, .scale = 1e-10F},
        Channel{.bias = 1, .scale = NAN}}) {
    Floats bias = p.ones;
    Floats scales = p.ones;
    bias.back() = last.bias;
    scales.back() = last.scale;
    Stage stage = p.to_bytes(p.ones.data(), bias.data(), scales.data());
    EXPECT_TRUE(product_refuses(p, p.plain_packer(), stage, {"bias[4199]"}));
    const AddOutliers<Stage> sparse(stage, p.image.data(), p.depth, none);
    EXPECT_TRUE(product_refuses(p, p.plain_packer(), sparse, {"bias[4199]"}));
    const auto direct = [&](u8* c) {
      stage.f<fbgemm::inst_set_t::avx2>(c, sums.data(), {0, 1, 0, p.columns}, p.columns, p.columns);
    };
    EXPECT_TRUE(refuses_cleanly(p.columns, direct, {"bias[4199]"}));
  }
}

TEST_P(WholeTerms, ScalesWhoseProductIsBeyondAFloat) {
  struct Scales {
    float a;
    float b;
    float bias;
  };
  for (const Scales s : {Scales{.a = 0x1.4p-80F, .b = 0x1.8p-72F, .bias = 0},
                         Scales{.a = 0x1.4p-3F, .b = 0x1.8p-140F, .bias = 0x1p-130F},
                         Scales{.a = 0, .b = 3, .bias = 5}, Scales{.a = 3, .b = 0, .bias = 5},
                         Scales{.a = 0x1p100F, .b = 0x1p100F, .bias = 5},
                         Scales{.a = 0x1.4p64F, .b = 0x1p64F, .bias = -0x1p127F}}) {
    for (const Shape& shape :
         {matrix({.rows = 4, .depth = 50, .columns = 19}), three_by_three({})}) {
      SCOPED_TRACE(testing::Message() << s.a << " times " << s.b << " in " << shape.toString());
      Problem p(shape);
      if (s.a > 1) {
        // Only sums of 0 and 1 have finite results.
        std::ranges::fill(p.image, p.a_zero + 1);
        std::ranges::fill(p.b_zeros, 0);
        std::ranges::fill(p.weights, 0);
        p.weights[p.depth / 2] = 1;
      }
      const Floats scales(p.columns, s.b);
      const Floats bias(p.columns, s.bias);
      const Floats expected = p.expected<float>([&](i64 sum, int) {
        return static_cast<float>(static_cast<double>(sum) * s.a * s.b + s.bias);
      });
      const ToFloats stage(end_of_floats, s.a, scales.data(), p.a_zero, p.b_zeros.data(), nullptr,
                           p.column_offsets(), bias.data(), p.columns);
      fbgemm::PackAWithIm2Col<u8> a(shape, p.image.data(), nullptr, p.a_zero);
      EXPECT_EQ(p.convolve(stage), expected);
      EXPECT_EQ(p.multiply(a, Forward<ToFloats>{stage}), expected);
    }
  }
}

}  // namespace
}  // namespace briskgemm::test::problems
