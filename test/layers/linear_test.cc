#include "briskgemm/linear.h"

#include <gtest/gtest.h>
#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "base/numbers.h"
#include "layers/model.h"
#include "support/each_target.h"
#include "support/guarded_buffer.h"
#include "support/short_names.h"
#include "support/threads.h"

namespace briskgemm::test {
namespace {

// Runs between guard pages, on a few thread ids, and at times with the residual in the output.
template <class In, class Out>
std::vector<Out> run(Random& random, const Linear<In, Out>& layer, const std::vector<In>& input,
                     const std::vector<Out>& residual = {}) {
  const Guard guard = random.pick({Guard::kBehind, Guard::kBefore});
  const LinearOptions options = layer.options();
  const GuardedBuffer<In> from(input, guard);
  const GuardedBuffer<Out> added(residual, guard);
  const GuardedBuffer<Out> to(input.size() / options.in_features * options.out_features, guard);
  const bool in_place = random.one_in(2);
  to.fill(77);
  if (in_place) std::copy(added.begin(), added.end(), to.begin());
  const int threads = random.pick({1, 1, 2, 3, 7});
  run_in_turn(threads, [&](int id) {
    if (residual.empty()) return layer.run(from, to, id, threads);
    layer.run_with_residual(from, in_place ? to : added, to, id, threads);
  });
  return to.to_vector();
}

struct Sizes {
  explicit Sizes(Random& random)
      : rows(random.between(1, random.pick({2, 15, 40}))),
        depth(random.between(1, random.pick({8, 70, 700}))),
        columns(random.between(1, random.pick({4, 70, 150}))) {}

  std::size_t rows;
  int depth;
  int columns;
};

using LinearLayer = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(LinearLayer);

TEST_P(LinearLayer, StaticMatchesTheOracle) {
  Random random;
  for_each_static_class([&]<class In, class Out>(In, Out) {
    for (int trial = 0; trial < 25; ++trial) {
      const auto [rows, depth, columns] = Sizes(random);
      const LinearOptions options{.in_features = depth,
                                  .out_features = columns,
                                  .activation = random_activation(random),
                                  .input = random_quantization<In>(random, 1),
                                  .output = random_quantization<Out>(random, 5),
                                  .residual = random_quantization<Out>(random, 2)};
      const RandomWeights weights(random, columns, depth);
      const auto input = random_activations<In>(random, rows * depth);
      const auto residual = random_activations<Out>(random, trial % 2 * rows * columns);
      const std::vector<int> centred = weights.centred();
      std::vector<i64> sums(rows * columns);
      for (std::size_t i = 0; i < sums.size(); ++i) {
        for (int k = 0; k < depth; ++k) {
          sums[i] += i64{input[i / columns * depth + k] - options.input.zero_point} *
                     centred[i % columns * depth + k];
        }
      }
      const Linear<In, Out> layer(options, weights.quantized(), weights.bias);
      ASSERT_TRUE(matches(run(random, layer, input, residual), sums, weights, options, residual))
          << rows << " x " << depth << " x " << columns << " in trial " << trial;
    }
  });
}

TEST_P(LinearLayer, ARowDoesNotDependOnItsNeighboursOrOnTheTarget) {
  constexpr int kDepth = 131;
  constexpr int kColumns = 83;
  Random random;
  const auto weights = random.values<float>(std::size_t{kDepth} * kColumns, -0.2F, 0.2F);
  const auto row = random.values<float>(kDepth, -1, 2);
  for (const WeightType type : kLayerWeightTypes) {
    const Linear layer({kDepth, kColumns, type, Activation::gelu()}, weights);
    force_target(Target::kPortable);
    const std::vector<float> alone = run(random, layer, row);
    force_target(GetParam());
    for (const float outlier : {0.0F, 1e30F, kInfinity, std::nanf("")}) {
      const i64 rows = random.between(2, 600);
      const i64 place = random.between(0, static_cast<int>(rows) - 1);
      std::vector<float> batch = random.values<float>(rows * kDepth, -100, 100);
      for (i64 i = 0; i < rows; ++i) batch[i * kDepth + 5] = outlier;
      std::copy(row.begin(), row.end(), batch.begin() + place * kDepth);
      const std::vector<float> all = run(random, layer, batch);
      const auto first = all.begin() + place * kColumns;
      EXPECT_EQ(std::vector<float>(first, first + kColumns), alone) << "beside " << outlier;
    }
  }
}

TEST_P(LinearLayer, RoundsEachInputByAtMostHalfAStepOfItsRow) {
  constexpr int kSize = 32;  // A longer row is rotated first.
  std::vector<float> identity(std::size_t{kSize} * kSize);
  for (std::size_t i = 0; i < kSize; ++i) identity[i * kSize + i] = 1;
  const Linear layer({kSize, kSize}, identity);
  Random random;
  for (const auto& [least, most] : {std::pair{-1e-20F, 3e-20F}, {5, 6}, {-9e20F, -1}, {0, 0}}) {
    const auto row = random.values<float>(kSize, least, most);
    const std::vector<float> got = run(random, layer, row);
    const double step = (std::max(most, 0.0F) - std::min(least, 0.0F)) / 255;
    for (int k = 0; k < kSize; ++k) EXPECT_NEAR(got[k], row[k], 0.501 * step);
  }
}

TEST_P(LinearLayer, ANanInputStaysVisible) {
  Random random;
  const std::vector<float> weights = {1, 2, 3, 4};
  for (const WeightType type : kLayerWeightTypes) {
    for (const Activation& activation : kEveryActivation) {
      const auto got = run(random, Linear({2, 2, type, activation}, weights), {1, std::nanf("")});
      EXPECT_TRUE(std::isnan(got[0]) && std::isnan(got[1])) << got[0] << ' ' << got[1];
    }
  }
}

TEST_P(LinearLayer, TheDeepestSumIsExact) {
  constexpr int kDepth = 65792;
  Random random;
  const std::vector<i8> values(kDepth, -128);
  const std::vector<float> scales = {1};
  const Linear<i8, float> layer({.in_features = kDepth, .out_features = 1, .input = {1, 127}},
                                QuantizedWeights{values, scales});
  EXPECT_EQ(run(random, layer, std::vector<i8>(kDepth, -128))[0], 255.0F * 128 * kDepth);
}

TEST_P(LinearLayer, RoundsWeightsByTrueDivision) {
  // The scale is 7, and 45.5 / 7 is a tie. Multiplying by the float nearest to 1 / 7 passes it.
  const Linear<u8, float> layer({.in_features = 2, .out_features = 1, .input = {1, 0}},
                                std::vector<float>{889, 45.5F});
  Random random;
  EXPECT_EQ(run(random, layer, {0, 1})[0], 42);
}

// The example in ONNX's definition of QLinearMatMul, whose weights are unsigned.
TEST_P(LinearLayer, ExpressesQLinearMatMul) {
  const std::vector<int> unsigned_weights = {152, 60, 0, 127, 51, 26, 127, 254, 244, 255, 246, 247};
  std::vector<i8> values(unsigned_weights.size());
  std::ranges::transform(unsigned_weights, values.begin(), [](int value) { return value - 128; });
  const std::vector<float> scale = {0.00705F};
  const std::vector<i8> zero_point = {114 - 128};
  const Linear<u8> layer(
      {.in_features = 4, .out_features = 3, .input = {0.0066F, 113}, .output = {0.0107F, 118}},
      QuantizedWeights{values, scale, zero_point});
  Random random;
  EXPECT_EQ(run(random, layer, {208, 236, 0, 238, 3, 214, 255, 29}),
            (std::vector<u8>{168, 115, 255, 1, 66, 151}));
}

TEST_P(LinearLayer, ThreadsShareALayer) {
  constexpr std::size_t kSize = 96;
  Random random;
  const Linear layer({kSize, kSize}, random.values<float>(kSize * kSize, -1, 1));
  const auto input = random.values<float>(33 * kSize, -1, 1);
  std::vector<std::vector<float>> outputs(3, std::vector<float>(input.size()));
  run_at_once(6, [&](int id) { layer.run(input, outputs[id / 2], id % 2, 2); });
  for (const auto& output : outputs) EXPECT_EQ(output, run(random, layer, input));
}

TEST(Linear, BareBracesMeanQuantizedWeights) {
  const std::vector<i8> values = {3};
  const std::vector<float> scales = {0.5F};
  std::array<float, 1> weight{};
  Linear({.in_features = 1, .out_features = 1}, {values, scales}).read_row(0, weight);
  EXPECT_EQ(weight[0], 1.5F);
}

TEST(Linear, OutlivesItsSourcesAndSurvivesAMove) {
  Linear first({1, 1, WeightType::kFloat32}, std::vector<float>{3}, std::vector<float>{1});
  const Linear second = std::move(first);
  const std::array<float, 1> input = {2};
  std::array<float, 2> output{};
  first.run(input, {output.data(), 1});  // NOLINT(*-use-after-move,*.Move): that is the test.
  second.run(input, {&output[1], 1});
  EXPECT_EQ(output, (std::array<float, 2>{7, 7}));
}

TEST(Quantization, RoundTripsWithinHalfAStep) {
  const std::vector<float> values = {-1, 0, 0.3F, 2.7F, 3};
  const auto round_trip = [&]<class T>(T, int zero_point) {
    const Quantization quantization = choose_quantization<T>(-1, 3);
    EXPECT_FLOAT_EQ(quantization.scale, 4.0F / 255);
    EXPECT_EQ(quantization.zero_point, zero_point);
    std::vector<T> bytes(values.size());
    std::vector<float> back(values.size());
    quantize(values, quantization, bytes);
    dequantize(bytes, quantization, back);
    for (std::size_t i = 0; i < values.size(); ++i) EXPECT_NEAR(back[i], values[i], 2.0F / 255);
  };
  round_trip(u8{}, 64);
  round_trip(i8{}, -64);
}

}  // namespace
}  // namespace briskgemm::test
