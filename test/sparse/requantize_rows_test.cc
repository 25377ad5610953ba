#include <gtest/gtest.h>

#include "sparse/row_channels.h"
#include "support/each_target.h"
#include "support/refusal.h"

namespace briskgemm::test {
namespace {

using RequantizingRows = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(RequantizingRows);

template <bool kRelu, bool kHasBias, fbgemm::QuantizationGranularity kGranularity>
void check_block(Random& random, int columns) {
  constexpr std::uint8_t kUntouched = 77;
  const bool dense = random.one_in(2);
  const fbgemm::block_type_t block{.row_start = random.between(0, 2),
                                   .row_size = random.between(1, columns == 1 ? 150 : 20),
                                   .col_start = dense ? 0 : random.between(0, 2),
                                   .col_size = columns};
  const int rows = block.row_start + block.row_size;
  const int ld_out = block.col_start + columns;
  const int ld_in = columns + (dense ? 0 : random.between(0, 2));
  // Each kind of term in turn is large enough to wrap a sum in 32 bits.
  enum Large { kNone, kSums, kRowTerm, kColumnTerm };
  const Large large = random.pick({kNone, kNone, kSums, kRowTerm, kColumnTerm});
  RowParameters p(random, rows, columns, kGranularity == kPerRow, large == kNone ? 2e4F : 4e9F);
  p.params.bias = kHasBias ? p.bias.data() : nullptr;
  if (random.one_in(8)) p.params.C_zero_point = random.pick({-3, 300});
  if (large == kColumnTerm || random.one_in(2)) {
    for (auto& zero_point : p.weight_zero_points) zero_point = random.between(-128, 127);
  }
  if (large == kRowTerm) {
    for (auto& sum : p.row_sums) sum = random.between(-(1 << 24), 1 << 24);
  }
  if (large == kColumnTerm) {
    for (auto& sum : p.column_sums) sum = random.between(-(1 << 25), 1 << 25);
  }
  const Guard guard = random.pick({Guard::kBehind, Guard::kBefore});
  const GuardedBuffer<std::int32_t> sums(matrix_span(block.row_size, columns, ld_in), guard);
  for (auto& sum : sums) {
    sum = random.between(-20000, 20000);
    if (large == kSums && random.one_in(9)) sum = random.pick({INT32_MIN, INT32_MAX});
  }
  const GuardedBuffer<std::uint8_t> out(rows * ld_out, guard);
  out.fill(kUntouched);
  fbgemm::trRequantizeOpt<kRelu, false, false, kHasBias, kGranularity>(
      out.data(), sums.data(), block, ld_out, ld_in, p.params);
  for (int i = 0; i < rows; ++i) {
    for (int j = -block.col_start; j < columns; ++j) {
      int expected = kUntouched;
      if (i >= block.row_start && j >= 0) {
        expected = p.expected_byte(sums[(i - block.row_start) * ld_in + j], i, j, kRelu);
      }
      ASSERT_EQ(out[i * ld_out + block.col_start + j], expected)
          << i << ", " << j << " of " << columns << " columns, large term " << large;
    }
  }
}

TEST_P(RequantizingRows, IsExactForEveryTailAndTerm) {
  Random random;
  for (int round = 0; round < 130 && !HasFailure(); ++round) {
    const int columns = round < 80 ? round + 1 : random.pick({1, 1, 1, random.between(250, 600)});
    check_block<false, true, kPerRow>(random, columns);
    check_block<true, false, kPerRow>(random, columns);
    check_block<true, true, kTensor>(random, columns);
  }
}

struct OneSum {
  template <bool kSymmetric = false>
  int run() {
    std::uint8_t out = 0;
    const fbgemm::trRequantizationParams_t params{.act_zero_point = act_zero_point,
                                                  .weight_zero_points = &weight_zero_point,
                                                  .C_zero_point = 100,
                                                  .C_scale = c_scale,
                                                  .weight_row_offsets = nullptr,
                                                  .act_col_offsets = nullptr,
                                                  .bias = &bias,
                                                  .act_times_w_scale = &scale};
    fbgemm::trRequantizeOpt<false, kSymmetric, kSymmetric, true, kTensor>(&out, &sum, {0, 1, 0, 1},
                                                                          1, 1, params);
    return out;
  }

  std::int32_t sum = 7;
  std::int32_t act_zero_point = 0;
  std::int32_t weight_zero_point = 0;
  float scale = 1;
  float c_scale = 1;
  float bias = 0;
};

TEST_P(RequantizingRows, ADeadChannelGivesTheZeroPointOrRefusesItsBias) {
  EXPECT_EQ(OneSum{.scale = 0}.run(), 100);
  EXPECT_TRUE(refuses([] { OneSum{.scale = 0, .bias = 3}.run(); }, {"row 0", "bias 3"}));
  EXPECT_TRUE(refuses([] { OneSum{.scale = 1e30F, .c_scale = 1e-30F}.run(); }, {"C_scale"}));
  EXPECT_TRUE(refuses([] { OneSum{.c_scale = 0}.run(); }, {"C_scale is 0"}));
}

TEST(RequantizeRows, DropsAZeroPointOnlyIfToldThatItIsSymmetric) {
  EXPECT_TRUE(refuses([] { OneSum{.act_zero_point = 1}.run(); }, {"weight_row_offsets is null"}));
  EXPECT_TRUE(refuses([] { OneSum{.weight_zero_point = 1}.run(); }, {"act_col_offsets is null"}));
  EXPECT_TRUE(refuses([] { OneSum{.act_zero_point = INT32_MAX}.run(); }, {"act_zero_point is"}));
  EXPECT_EQ((OneSum{.act_zero_point = 1, .weight_zero_point = 1}.run<true>()), 107);
}

TEST(RequantizeRows, RefusesBadBlocks) {
  Random random;
  const RowParameters p(random, 2, 2, false, 1);
  std::int32_t sums[4] = {};
  std::uint8_t out[6] = {};
  const auto call = fbgemm::trRequantizeOpt<false, false, false, false, kTensor>;
  EXPECT_TRUE(
      refuses([&] { call(out, sums, {-1, 2, 0, 2}, 2, 2, p.params); }, {"row_start is -1"}));
  EXPECT_TRUE(refuses([&] { call(out, sums, {0, 2, 1, 2}, 2, 2, p.params); }, {"ld_out is 2"}));
  EXPECT_TRUE(refuses([&] { call(out, sums, {0, 2, 0, 2}, 2, 1, p.params); }, {"ld_in is 1"}));
  EXPECT_TRUE(refuses([&] { call(nullptr, sums, {0, 2, 0, 2}, 2, 2, p.params); }, {"out is null"}));
  auto* same = reinterpret_cast<std::uint8_t*>(sums);
  EXPECT_TRUE(refuses([&] { call(same, sums, {0, 2, 0, 2}, 2, 2, p.params); }, {"overlaps"}));
  EXPECT_NO_THROW(call(nullptr, nullptr, {0, 0, 0, 2}, 2, 2, p.params));
}

}  // namespace
}  // namespace briskgemm::test
