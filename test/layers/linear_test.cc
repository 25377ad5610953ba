#include "briskgemm/linear.h"

#include <gtest/gtest.h>
#include <bit>
#include <cmath>
#include <utility>
#include <vector>

#include "base/numbers.h"
#include "layers/model.h"
#include "support/each_target.h"
#include "support/guarded_buffer.h"
#include "support/threads.h"

namespace briskgemm::test {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr std::array<WeightType, 4> kWeightTypes = {WeightType::kInt8, WeightType::kFloat16,
                                                    WeightType::kBfloat16, WeightType::kFloat32};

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

// To `bits` significant bits and no finer than 2^`least_exponent`, ties to even.
double rounded(double x, int bits, int least_exponent) {
  const int exponent = x == 0 ? 0 : std::max(std::ilogb(x) - bits + 1, least_exponent);
  return std::ldexp(std::nearbyint(std::ldexp(x, -exponent)), exponent);
}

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
      std::vector<i64> sums(rows * columns);
      for (std::size_t i = 0; i < sums.size(); ++i) {
        for (int k = 0; k < depth; ++k) {
          sums[i] += i64{input[i / columns * depth + k] - options.input.zero_point} *
                     weights.values[i % columns * depth + k];
        }
      }
      const Linear<In, Out> layer(options, weights.quantized(), weights.bias);
      ASSERT_TRUE(matches(run(random, layer, input, residual), sums, weights, options, residual))
          << rows << " x " << depth << " x " << columns << " in trial " << trial;
    }
  });
}

// Each input row lies on a grid of its own, of 255 steps, so quantizing it loses nothing.
std::vector<float> rows_on_grids(Random& random, std::size_t rows, int depth) {
  std::vector<float> input;
  for (std::size_t i = 0; i < rows; ++i) {
    const int zero_point = depth == 1 ? 0 : random.between(0, 255);
    const int exponent = random.between(-9, -4);
    for (int k = 0; k < depth; ++k) {
      const int byte = k == depth - 1 ? 255 : k == 0 ? 0 : random.between(0, 255);
      input.push_back(std::ldexp(static_cast<float>(byte - zero_point), exponent));
    }
  }
  return input;
}

std::vector<double> stored_weights(const std::vector<float>& weights, int depth, WeightType type) {
  std::vector<double> stored(weights.begin(), weights.end());
  for (auto row = stored.begin(); row != stored.end(); row += depth) {
    const auto [least, most] = std::minmax_element(row, row + depth);
    const float scale = static_cast<float>(std::max(-*least, *most)) / 127;
    std::transform(row, row + depth, row, [&](double weight) {
      if (type == WeightType::kFloat32) return weight;
      if (type == WeightType::kFloat16) return rounded(weight, 11, -24);
      if (type == WeightType::kBfloat16) return rounded(weight, 8, -133);
      return double{scale} * std::nearbyint(static_cast<float>(weight) * (1 / scale));
    });
  }
  return stored;
}

TEST_P(LinearLayer, FloatsMatchTheOracle) {
  Random random;
  for (int trial = 0; trial < 120; ++trial) {
    const auto [rows, depth, columns] = Sizes(random);
    const WeightType type = kWeightTypes[trial % 4];
    const Activation activation = random_activation(random);
    const auto weights = random.values<float>(std::size_t{1} * columns * depth, -0.2F, 0.2F);
    const auto bias = random.values<float>(columns, -2, 2);
    const auto input = rows_on_grids(random, rows, depth);
    const auto residual = random_activations<float>(random, random.one_in(2) ? rows * columns : 0);
    const auto got =
        run(random, Linear({depth, columns, type, activation}, weights, bias), input, residual);

    const std::vector<double> stored = stored_weights(weights, depth, type);
    for (std::size_t i = 0; i < got.size(); ++i) {
      double x = double{bias[i % columns]} + (residual.empty() ? 0 : residual[i]);
      double size = 5;
      for (int k = 0; k < depth; ++k) {
        const double product = input[i / columns * depth + k] * stored[i % columns * depth + k];
        x += product;
        size += std::abs(product);
      }
      ASSERT_NEAR(got[i], activate(x, activation), 0x1p-21 * size + kGeluBound)
          << "element " << i << " of " << rows << " x " << depth << " x " << columns << " in trial "
          << trial;
    }
  }
}

TEST_P(LinearLayer, ARowDoesNotDependOnItsNeighboursOrOnTheTarget) {
  constexpr int kDepth = 131;
  constexpr int kColumns = 83;
  Random random;
  const auto weights = random.values<float>(std::size_t{kDepth} * kColumns, -0.2F, 0.2F);
  const auto row = random.values<float>(kDepth, -1, 2);
  for (const WeightType type : kWeightTypes) {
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
  constexpr int kSize = 50;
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
  for (const WeightType type : kWeightTypes) {
    for (const Activation activation : {Activation{}, Activation::relu6(), Activation::gelu()}) {
      const auto got = run(random, Linear({2, 2, type, activation}, weights), {1, std::nanf("")});
      EXPECT_TRUE(std::isnan(got[0]) && std::isnan(got[1])) << got[0] << ' ' << got[1];
    }
  }
}

// With zero input and weights, the layer gives gelu(residual).
TEST_P(LinearLayer, GeluKeepsItsBoundOverAllMagnitudes) {
  constexpr int kColumns = 64;
  std::vector<float> x;
  for (u32 bits = 0; bits < std::bit_cast<u32>(kInfinity);) {
    const auto value = std::bit_cast<float>(bits);
    x.insert(x.end(), {value, -value});
    bits += value > 0.01F && value < 20 ? 997 : 100003;
  }
  x.resize(round_up(static_cast<i64>(x.size()), kColumns), std::numeric_limits<float>::max());
  Random random;
  const Linear layer({1, kColumns, WeightType::kFloat32, Activation::gelu()},
                     std::vector<float>(kColumns));
  const auto got = run(random, layer, std::vector<float>(x.size() / kColumns), x);
  for (std::size_t i = 0; i < x.size(); ++i) {
    ASSERT_NEAR(got[i], activate(x[i], Activation::gelu()), kGeluBound) << "at " << x[i];
  }
}

TEST_P(LinearLayer, ChannelsWithVanishedWeightsGiveTheirBias) {
  Random random;
  const std::vector<float> weights = {0, 0, 1e-42F, -1e-42F, 1e-36F, 1e-37F, 1e-12F, 0};
  const std::vector<float> bias = {-3, 5, 2, -1};
  const Linear<u8, i8> bytes(
      {.in_features = 2, .out_features = 4, .input = {0.001F, 3}, .output = {0.25F, 1}}, weights,
      bias);
  EXPECT_EQ(run(random, bytes, {255, 0}), (std::vector<i8>{-11, 21, 9, -3}));
  EXPECT_EQ(run(random, Linear({2, 4}, weights, bias), {1, 2}), bias);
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

TEST_P(LinearLayer, ThreadsShareALayer) {
  constexpr std::size_t kSize = 96;
  Random random;
  const Linear layer({kSize, kSize}, random.values<float>(kSize * kSize, -1, 1));
  const auto input = random.values<float>(33 * kSize, -1, 1);
  std::vector<std::vector<float>> outputs(3, std::vector<float>(input.size()));
  run_at_once(6, [&](int id) { layer.run(input, outputs[id / 2], id % 2, 2); });
  for (const auto& output : outputs) EXPECT_EQ(output, run(random, layer, input));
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
