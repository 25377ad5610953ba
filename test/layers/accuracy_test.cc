// How close Linear<float> comes to the real product, on rows with outliers as language models have.
#include <gtest/gtest.h>
#include <cmath>
#include <iostream>
#include <numeric>
#include <vector>

#include "briskgemm/linear.h"
#include "layers/gguf_rounding.h"

namespace briskgemm::test {
namespace {

using Floats = std::vector<float>;

constexpr int kRows = 4;
constexpr int kOutputs = 256;

class Operands {
 public:
  // `outliers` input channels are 10 to 90 times as large as the others, in every row.
  Operands(Random& random, int depth, int outliers, int columns = kOutputs)
      : depth_(depth),
        columns_(columns),
        input_(bell_shaped(random, i64{kRows} * depth, 1)),
        weights_(bell_shaped(random, i64{columns} * depth, 0.05F)) {
    for (int outlier = 0; outlier < outliers; ++outlier) {
      const int k = random.between(0, depth - 1);
      const float size = random.real(20, 60);
      for (i64 i = 0; i < kRows; ++i) input_[i * depth + k] = size * random.real(0.5F, 1.5F);
    }
    exact_ = product(input_, weights_);
  }

  // The error of a layer over that of Q4_0's or Q8_0's arithmetic, whichever has as many bits. Both
  // of those round the input to Q8_0.
  double error_over_gguf(WeightType type) const {
    Floats output(exact_.size());
    Linear({.in_features = depth_, .out_features = columns_, .weight_type = type}, weights_)
        .run(input_, output);
    const int bits = type == WeightType::kInt4Blocks ? 4 : 8;
    return error_of(output) / error_of(product(round_as_gguf(input_, depth_, 8),
                                               round_as_gguf(weights_, depth_, bits)));
  }

 private:
  std::vector<double> product(const Floats& input, const Floats& weights) const {
    std::vector<double> sums;
    for (i64 i = 0; i < kRows; ++i) {
      for (i64 j = 0; j < columns_; ++j) {
        const float* row = &input[i * depth_];
        sums.push_back(std::inner_product(row, row + depth_, &weights[j * depth_], 0.0));
      }
    }
    return sums;
  }

  // The root of the summed squares.
  double error_of(const auto& results) const {
    double sum = 0;
    for (std::size_t i = 0; i < exact_.size(); ++i) sum += std::pow(results[i] - exact_[i], 2);
    return std::sqrt(sum);
  }

  int depth_;
  int columns_;
  Floats input_;
  Floats weights_;
  std::vector<double> exact_;
};

// Blocks round the input as GGUF does, so they come out level with it but for chance.
constexpr double kLevel = 1.08;

TEST(LayerAccuracy, WithOutliersIsAtLeastThatOfGguf) {
  Random random;
  for (const int depth : {9,   32,  33,  47,  63,  64,  65,  96,   100,  127,
                          129, 255, 257, 300, 511, 576, 769, 1000, 1536, 2049}) {
    const Operands operands(random, depth, 1 + depth / 256);
    EXPECT_LE(operands.error_over_gguf(WeightType::kInt8), 1) << "K " << depth;
    EXPECT_LE(operands.error_over_gguf(WeightType::kInt8Blocks), kLevel) << "K " << depth;
    EXPECT_LE(operands.error_over_gguf(WeightType::kInt4Blocks), kLevel) << "K " << depth;
  }
}

// One scale for a whole row is coarser than one for 32 ordinary values, and more so in a long row.
// This prints the table in docs/layer-weights.md.
TEST(LayerAccuracy, OfTheDefaultStaysNearThatOfGgufOnAnyRow) {
  Random random;
  for (const int depth : {64, 576, 1536, 4096, 11008}) {
    const double with = Operands(random, depth, 1 + depth / 256).error_over_gguf(WeightType::kInt8);
    const double without = Operands(random, depth, 0).error_over_gguf(WeightType::kInt8);
    std::cout << "K " << depth << ": " << with << " with outliers, " << without << " without\n";
    EXPECT_LE(with, 1.25);
    EXPECT_LE(without, 1.9);
  }
}

TEST(LayerAccuracy, TheDefaultTakesRowsTooLongForAnInt32Sum) {
  Random random;
  EXPECT_LE(Operands(random, 65793, 200, 40).error_over_gguf(WeightType::kInt8), kLevel);
}

TEST(LayerAccuracy, AnUnusedOutlierLeavesTheOtherInputsAlive) {
  for (const int place : {0, 400, 767}) {
    Floats weights(768, 1);
    Floats input(768, 0.3F);
    weights[place] = 0;
    input[place] = 200;
    Floats output(1);
    Linear({.in_features = 768, .out_features = 1}, weights).run(input, output);
    EXPECT_NEAR(output[0], 230.1, 7);
  }
}

}  // namespace
}  // namespace briskgemm::test
