#include <gtest/gtest.h>
#include <algorithm>
#include <numeric>

#include "briskgemm/detail/int8_weights.h"
#include "briskgemm/outliers.h"
#include "sparse/sparse_oracle.h"
#include "support/guarded_buffer.h"
#include "support/refusal.h"

namespace briskgemm::test {
namespace {

using fbgemm::matrix_op_t;
using Column = std::vector<int>;

// The magnitudes of one sign that meet in each 16-bit lane.
std::vector<Column> lanes_of(const Column& column, int steps) {
  std::vector<Column> lanes(4 * (column.size() / (4 * steps) + 1));
  for (std::size_t k = 0; k < column.size(); ++k) {
    lanes[k / (4 * steps) * 4 + k % 4 / 2 * 2 + (column[k] < 0)].push_back(std::abs(column[k]));
  }
  return lanes;
}

// Keeping the smallest weights keeps the most.
int fewest_outliers(Column column, const OutlierOptions& options, int steps) {
  int count = 0;
  for (int& weight : column) {
    if (std::abs(weight) > options.largest_dense_weight) weight = 0, ++count;
  }
  if (steps == 0) return count;
  for (Column& lane : lanes_of(column, steps)) {
    std::sort(lane.begin(), lane.end());
    int sum = 0;
    for (const int weight : lane) count += (sum += weight) * options.largest_activation > 32767;
  }
  return count;
}

TEST(SplitOutliers, MovesTheFewestWeightsAndLosesNone) {
  Random random(1);
  for (int round = 0; round < 300; ++round) {
    SCOPED_TRACE(round);
    const int depth = random.between(1, 90);
    const int n = random.between(1, 20);
    const int groups = random.pick({1, 1, 3});
    const bool transposed = random.one_in(2);
    const int length = transposed ? depth : n;
    const int ld = length + random.pick({0, 7});
    const int range = random.pick({20, 60, 128});
    const GuardedBuffer<std::int8_t> weights(random.values<std::int8_t>(
        (groups * (transposed ? n : depth) - 1) * ld + length, -range, range - 1));
    weights.make_read_only();
    OutlierOptions options;
    options.largest_activation = random.pick({255, 255, 127, 200, 1});
    options.largest_dense_weight = random.pick({128, 128, 50, 0});
    if (!random.one_in(5)) options.burst_steps = random.pick({0, 1, 2, 4, 8});

    const SplitWeights split =
        split_outliers(transposed ? matrix_op_t::Transpose : matrix_op_t::NoTranspose,
                       groups * depth, n, weights.data(), ld, groups, options);
    const int steps = split.burst_steps;
    ASSERT_EQ(steps, options.burst_steps.value_or(steps));
    ASSERT_EQ(split.dense.size(), weights.size());
    ASSERT_EQ(split.outliers.NumOfRows(), static_cast<std::size_t>(depth));
    ASSERT_EQ(split.outliers.NumOfCols(), static_cast<std::size_t>(groups * n));
    for (int j = 0; j < groups * n; ++j) {
      Column original, dense;
      for (int k = 0; k < depth; ++k) {
        const int at = transposed ? j * ld + k : (j / n * depth + k) * ld + j % n;
        original.push_back(weights[at]);
        dense.push_back(split.dense[at]);
        ASSERT_LE(std::abs(dense[k]), options.largest_dense_weight);
      }
      for (const Column& lane : steps > 0 ? lanes_of(dense, steps) : std::vector<Column>{}) {
        ASSERT_LE(std::accumulate(lane.begin(), lane.end(), 0) * options.largest_activation, 32767);
      }
      const std::vector<std::int32_t>& starts = split.outliers.ColPtr();
      ASSERT_EQ(starts[j + 1] - starts[j], fewest_outliers(original, options, steps));
      for (int e = starts[j]; e < starts[j + 1]; ++e) {
        dense.at(split.outliers.RowIdx().at(e)) += split.outliers.Values().at(e);
      }
      ASSERT_EQ(dense, original);
      ASSERT_EQ(split.column_sums.at(j), std::accumulate(original.begin(), original.end(), 0));
    }
  }
}

TEST(SplitOutliers, MeetsTheProofThatPackingMakes) {
  constexpr detail::Int8Shape kShape{75, 19, 2};
  const auto weights = Random(4).values<std::int8_t>(2 * 75 * 19);
  std::vector<std::int8_t> packed(detail::packed_bytes(kShape));
  for (int level = 0; level < 4; ++level) {
    for (const int largest : {255, 200, 127}) {
      const SplitWeights split = split_outliers(matrix_op_t::NoTranspose, 2 * 75, 19,
                                                weights.data(), 19, 2, {largest, 1 << level, 128});
      const detail::Int8Weights proved =
          detail::pack_weights(kShape, split.dense.data(), {false, 19}, packed.data());
      EXPECT_GE(proved.safe[level], largest) << "level " << level;
    }
  }
}

TEST(SplitOutliers, PlacesAConvolutionsOutliersByTapAndChannel) {
  Random random(2);
  for (int round = 0; round < 30; ++round) {
    const fbgemm::conv_param_t<2> conv = random_conv(random);
    const int inputs = conv.IC / conv.G;
    const auto weights = random.values<std::int8_t>(conv.OC * conv.K[0] * conv.K[1] * inputs);
    OutlierOptions options;
    options.largest_dense_weight = 90;
    SplitWeights split = split_outliers(conv, weights.data(), options);
    const fbgemm::CompressedSparseColumn& b = split.outliers;
    for (const int weight : split.dense) ASSERT_LE(std::abs(weight), 90);
    for (int j = 0; j < conv.OC; ++j) {
      for (int e = b.ColPtr()[j]; e < b.ColPtr()[j + 1]; ++e) {
        ASSERT_EQ(b.ICs()[e] / inputs, j / (conv.OC / conv.G));
        const int tap = (j * conv.K[0] + b.KHs()[e]) * conv.K[1] + b.KWs()[e];
        split.dense.at(tap * inputs + b.ICs()[e] % inputs) += b.Values()[e];
      }
    }
    ASSERT_EQ(split.dense, weights);
  }
}

TEST(SplitOutliers, SplitsOnlyWhereThatPays) {
  constexpr int kSide = 512;
  Random random(3);
  const auto split = [](const std::vector<std::int8_t>& weights) {
    return split_outliers(matrix_op_t::NoTranspose, kSide, kSide, weights.data(), kSide);
  };
  EXPECT_EQ(split(random.values<std::int8_t>(kSide * kSide)).outliers.NumOfNonZeros(), 0);

  auto weights = random.values<std::int8_t>(kSide * kSide, -8, 8);
  EXPECT_EQ(split(weights).burst_steps, 8);
  EXPECT_EQ(split(weights).outliers.NumOfNonZeros(), 0);

  for (std::int8_t& weight : weights) weight = random.one_in(100) ? 127 : weight;
  EXPECT_EQ(split(weights).burst_steps, 8);
  EXPECT_NEAR(split(weights).outliers.Density(), 0.01, 0.001);
}

TEST(SplitOutliers, TakesEmptySizes) {
  for (const auto trans : {matrix_op_t::NoTranspose, matrix_op_t::Transpose}) {
    const SplitWeights shallow = split_outliers(trans, 0, 3, nullptr, 3, 2);
    EXPECT_TRUE(shallow.dense.empty());
    EXPECT_EQ(shallow.column_sums, std::vector<std::int32_t>(6));
    EXPECT_EQ(split_outliers(trans, 4, 0, nullptr, 4).outliers.NumOfCols(), 0U);
  }
}

TEST(SplitOutliers, RefusesBadArguments) {
  const std::int8_t weights[12] = {};
  const auto call = [&](int rows, int columns, int ld, int groups, OutlierOptions options = {}) {
    return [=, &weights] {
      split_outliers(matrix_op_t::NoTranspose, rows, columns, weights, ld, groups, options);
    };
  };
  EXPECT_TRUE(refuses(call(-1, 3, 3, 1), {"rows is -1"}));
  EXPECT_TRUE(refuses(call(4, -3, 3, 1), {"columns is -3"}));
  EXPECT_TRUE(refuses(call(4, 3, 2, 1), {"ld is 2"}));
  EXPECT_TRUE(refuses(call(4, 3, 3, 0), {"groups is 0"}));
  EXPECT_TRUE(refuses(call(4, 3, 3, 3), {"groups = 3", "rows = 4"}));
  EXPECT_TRUE(refuses(call(32769, 3, 3, 1), {"32769", "32768"}));
  EXPECT_TRUE(refuses(call(0, 1 << 30, 1 << 30, 4), {"groups x columns"}));
  EXPECT_TRUE(refuses(call(4, 3, 3, 1, {0, 1, 128}), {"largest_activation is 0"}));
  EXPECT_TRUE(refuses(call(4, 3, 3, 1, {255, 3, 128}), {"burst_steps is 3"}));
  EXPECT_TRUE(refuses(call(4, 3, 3, 1, {255, 1, -1}), {"largest_dense_weight is -1"}));
  EXPECT_TRUE(refuses([&] { split_outliers(matrix_op_t::Transpose, 4, 3, weights, 3); }, {"ld"}));
  EXPECT_TRUE(refuses([] { split_outliers(matrix_op_t::Transpose, 4, 3, nullptr, 4); }, {"null"}));
  fbgemm::conv_param_t<2> conv(1, 32769, 1, {1, 1}, 1, {1, 1}, {1, 1}, {});
  EXPECT_TRUE(refuses([&] { split_outliers(conv, weights); }, {"IC is 32769"}));
  conv.transposed = true;
  EXPECT_TRUE(refuses([&] { split_outliers(conv, weights); }, {"transposed"}));
}

}  // namespace
}  // namespace briskgemm::test
