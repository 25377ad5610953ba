// The built-in stages at the edges of their arithmetic, and called directly.
#include <gtest/gtest.h>
#include <cmath>
#include <limits>
#include <tuple>

#include "fbgemm/Fbgemm.h"
#include "support/each_target.h"
#include "support/int8_trial.h"
#include "support/refusal.h"
#include "support/short_names.h"

namespace briskgemm::test {
namespace {

using fbgemm::block_type_t;
constexpr auto kAvx2 = fbgemm::inst_set_t::avx2;

using Requantizing = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(Requantizing);

// Wide and narrow, fused and not: each has an epilogue of its own.
std::vector<GemmCase> every_route(StageCase stage) {
  std::vector<GemmCase> routes = {
      {9, 83, 5, 1, stage}, {40, 2, 70, 1, stage}, {9, 13, 5, 1, stage}};
  stage.wrapped = true;
  routes.push_back({9, 83, 5, 1, stage});
  return routes;
}

TEST_P(Requantizing, OverflowSaturatesToTheRightSide) {
  for (const float multiplier : {3.0F, 700.0F, 1e6F, -1e6F, 1e30F, -3e38F}) {
    for (const int zero_point : {0, 120, 255}) {
      for (const bool relu : {false, true}) {
        for (const GemmCase& gemm :
             every_route({.relu = relu, .c_zero_point = zero_point, .multiplier = multiplier})) {
          ASSERT_TRUE(is_right(int8_trial(gemm)));
        }
      }
    }
  }
}

TEST_P(Requantizing, ZeroPointsOutsideAByte) {
  for (const int zero_point : {-32000, -300, 400, 32000}) {
    for (const float multiplier : {0.03F, 3.0F}) {
      for (const GemmCase& gemm : every_route({.a_zero_point = zero_point / 100,
                                               .c_zero_point = zero_point,
                                               .multiplier = multiplier})) {
        ASSERT_TRUE(is_right(int8_trial(gemm)));
      }
    }
  }
  for (const GemmCase& gemm : every_route({.c_zero_point = 1 << 20})) {
    EXPECT_TRUE(refuses([&] { is_right(int8_trial(gemm)); }, {"C_zero_point is 1048576"}));
  }
}

TEST_P(Requantizing, TiesRoundToEvenBeforeTheZeroPointIsAdded) {
  for (const float multiplier : {0.5F, -0.5F, 0.25F}) {
    for (const int zero_point : {120, 121}) {
      for (GemmCase gemm : every_route({.a_zero_point = 0,
                                        .c_zero_point = zero_point,
                                        .b_zero_points = WeightZeroPoints::kZero,
                                        .null_bias = true,
                                        .multiplier = multiplier})) {
        gemm.a = [](int row, int depth) { return depth == 0 ? row : 0; };
        gemm.b = [](int, int column) { return column - 41; };
        ASSERT_TRUE(is_right(int8_trial(gemm)));
      }
    }
  }
}

// The distinct results when every float bias is `bias`.
std::vector<u8> results_with_bias(const GemmCase& gemm, float bias) {
  const auto trial = int8_trial(gemm);
  trial->stage.float_bias.fill(bias);
  trial->c.reset();
  trial->pack();
  trial->run(0, 1);
  std::vector<u8> results(trial->c.data<u8>(), trial->c.data<u8>() + trial->c.span());
  results.erase(std::unique(results.begin(), results.end()), results.end());
  return results;
}

TEST_P(Requantizing, InfinitiesSaturateAndNanGivesTheLowerBound) {
  for (const bool relu : {false, true}) {
    const std::vector<u8> lowest = {relu ? u8{120} : u8{0}};
    for (const GemmCase& gemm : every_route({.kind = Stage::kBytesFloatBias, .relu = relu})) {
      EXPECT_EQ(results_with_bias(gemm, kInfinity), std::vector<u8>{255});
      EXPECT_EQ(results_with_bias(gemm, -kInfinity), lowest);
      EXPECT_EQ(results_with_bias(gemm, NAN), lowest);
      EXPECT_EQ(results_with_bias(gemm, -NAN), lowest);
    }
  }
}

std::vector<u32> float_bits(const GemmCase& gemm, Target target) {
  force_target(target);
  const auto trial = int8_trial(gemm);
  constexpr std::array kSpecial = {NAN, kInfinity, -kInfinity, -0.0F, 1e-42F};
  for (int j = 0; j < gemm.n; ++j) trial->stage.float_bias[j] = kSpecial.at(j % kSpecial.size());
  trial->pack();
  trial->run(0, 1);
  return {trial->c.data<u32>(), trial->c.data<u32>() + trial->c.span()};
}

TEST_P(Requantizing, SpecialFloatsHaveTheSameBitsOnEveryTarget) {
  for (const float scale : {-0.0F, -1e-40F, 1e38F}) {
    for (int options = 0; options < 4; ++options) {
      for (const GemmCase& gemm : every_route({.kind = Stage::kFloat,
                                               .relu = (options & 1) != 0,
                                               .null_bias = (options & 2) != 0,
                                               .multiplier = scale})) {
        ASSERT_EQ(float_bits(gemm, GetParam()), float_bits(gemm, Target::kPortable)) << gemm.stage;
      }
    }
  }
}

TEST_P(Requantizing, FloatActivationsAtTheEdgesOfQuantizing) {
  constexpr int kZeroPoint = 101;
  // With a scale of 0.5. NaN gives the lowest value.
  const std::vector<std::pair<float, int>> table = {
      {0.25F, 101}, {0.75F, 103}, {-0.25F, 101},    {-0.75F, 99},    {77.25F, 255}, {-51, 0},
      {3e9F, 255},  {-3e9F, 0},   {kInfinity, 255}, {-kInfinity, 0}, {NAN, 0}};
  constexpr int kSize = 71;
  std::vector<float> a(kSize * kSize);
  std::vector<i32> wanted(kSize * kSize);
  std::vector<i8> identity(kSize * kSize);
  for (int i = 0; i < kSize; ++i) {
    identity[i * kSize + i] = 1;
    for (int k = 0; k < kSize; ++k) {
      std::tie(a[i * kSize + k], wanted[i * kSize + k]) = table[(i + k) % table.size()];
    }
  }
  fbgemm::PackBMatrix<i8> b(kPlain, kSize, kSize, identity.data(), kSize);
  for (const fbgemm::matrix_op_t op : {kPlain, kTransposed}) {  // `a` is symmetric.
    fbgemm::PackAWithQuantRowOffset<u8> packed(op, kSize, kSize, a.data(), kSize, nullptr, 0.5F,
                                               kZeroPoint);
    std::vector<i32> c(kSize * kSize);
    fbgemm::fbgemmPacked(packed, b, c.data(), c.data(), kSize, fbgemm::DoNothing<i32, i32>(), 0, 1);
    EXPECT_EQ(c, wanted);
  }
}

TEST_P(Requantizing, CalledDirectlyOnABlock) {
  Random random;
  for (int round = 0; round < 300; ++round) {
    const auto t =
        int8_trial({7, random.between(1, 100), 9, 3, random_stage(random, Stage::kMemCopy)});
    const int n = t->spec.n;
    const int first_column = random.between(0, n - 1);
    const int first_row = random.between(0, 6);
    const block_type_t block = {
        first_row, random.between(1, 7 - first_row), random.between(0, 2) * n + first_column,
        random.pick({n - first_column, random.between(1, n - first_column)})};
    const int ld = block.col_size + random.between(0, 3);
    const GuardedBuffer<i32> sums((block.row_size - 1) * ld + block.col_size);
    const GuardedBuffer<i32> row_sums(block.row_size);
    std::vector<int> in_block(t->sums.products.size());
    for (int i = 0; i < block.row_size; ++i) {
      const int row = block.row_start + i;
      row_sums[i] = static_cast<i32>(t->sums.row_sum(row, block.col_start));
      for (int j = 0; j < block.col_size; ++j) {
        sums[i * ld + j] = static_cast<i32>(t->sums.product(row, block.col_start + j));
        in_block[row * 3 * n + block.col_start + j] = 1;
      }
    }
    sums.make_read_only();
    t->c.reset();
    t->stage.call_f(t->c.data<void>(), sums.data(), row_sums.data(), block, 3 * n, ld);
    std::vector<int> written;
    ASSERT_TRUE(t->c.count_writes(written)) << t->describe();
    ASSERT_EQ(written, in_block) << t->describe();
  }
}

TEST_P(Requantizing, SumsDoNotWrapAt32Bits) {
  constexpr i32 kMax = std::numeric_limits<i32>::max();
  const std::vector<i32> sums(20, kMax);
  const std::vector<i32> bias(20, kMax);
  std::vector<u8> out(20);
  const float multiplier = 0x1p-26F;
  const i32 zero = 0;
  fbgemm::DoNothing<> last;
  const fbgemm::ReQuantizeOutput<false> stage(last, &multiplier, 10, 0, &zero, nullptr, nullptr,
                                              bias.data(), 20);
  EXPECT_EQ(stage.f<kAvx2>(out.data(), sums.data(), {0, 1, 0, 20}, 20, 20), 0);
  EXPECT_EQ(out, std::vector<u8>(20, 64 + 10));
}

TEST_P(Requantizing, ForeignRowOffsetsChangeNothing) {
  for (const int n : {2, 37}) {
    const auto t = int8_trial({.m = 21, .n = n, .k = 70, .packer = Packer::kRowOffset});
    t->pack();
    Random random;
    const GuardedBuffer<i32> given(random.values(21, -900, 900));
    given.make_read_only();
    t->c.reset();
    fbgemm::PackAWithRowOffset<u8> a(kPlain, 21, 70, t->a.data(), t->lda);
    fbgemm::DoNothing<> last;
    const fbgemm::ReQuantizeOutput<false, Granularity::OUT_CHANNEL> stage(
        last, t->stage.multipliers.data(), 120, 117, t->stage.b_zero_points.data(), given.data(),
        t->stage.col_offsets(), t->stage.bias<i32>(), n);
    fbgemm::fbgemmPacked(a, *t->packed_b, t->c.data<u8>(), t->c_buffer.data(), n, stage, 0, 1);
    EXPECT_TRUE(t->c.is_right());
  }
}

TEST(ReQuantizeOutput, ReturnsWhatItWasGiven) {
  const std::array<float, 3> floats{};
  const std::array<i32, 4> ints{};
  fbgemm::DoNothing<> last;
  using Requantizer = fbgemm::ReQuantizeOutput<true, Granularity::GROUP, float>;
  Requantizer stage(last, floats.data(), 5, 6, ints.data(), &ints[1], &ints[2], &floats[1], 8, 2,
                    &floats[2]);
  static_assert(Requantizer::RELU_FUSED && Requantizer::QGRANType == Granularity::GROUP);
  static_assert(std::is_same_v<Requantizer::BIAS_T, float>);
  EXPECT_EQ(stage.getCMultiplier(), floats.data());
  EXPECT_EQ(stage.getCZeroPoint(), 5);
  EXPECT_EQ(stage.getAZeroPoint(), 6);
  EXPECT_EQ(stage.getBZeroPoint(), ints.data());
  EXPECT_EQ(stage.getRowOffsets(), &ints[1]);
  EXPECT_EQ(stage.getColOffsets(), &ints[2]);
  EXPECT_EQ(stage.getBias(), &floats[1]);
  EXPECT_EQ(stage.getNCols(), 8U);
  EXPECT_EQ(stage.getActWScale(), &floats[2]);
  stage.setRowOffsets(&ints[3]);
  EXPECT_EQ(stage.getRowOffsets(), &ints[3]);
}

}  // namespace
}  // namespace briskgemm::test
