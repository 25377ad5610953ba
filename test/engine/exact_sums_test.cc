// Data on which 16-bit shortcuts clip, and data right at the edge of where they provably don't.
// A 16-bit lane takes the weights at depths 4t + {0, 1} or 4t + {2, 3}, for consecutive steps t.
#include <gtest/gtest.h>
#include <algorithm>

#include "fbgemm/Fbgemm.h"
#include "support/each_target.h"
#include "support/int8_trial.h"

namespace briskgemm::test {
namespace {

using ExactSums = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(ExactSums);

constexpr StageCase kSums = {.kind = Stage::kMemCopy};

auto all(int value) {
  return [value](int, int) { return value; };
}

// Part `index` of `total` split as evenly as possible into `parts`.
int part(int total, int parts, int index) {
  return total * (index + 1) / parts - total * index / parts;
}

TEST_P(ExactSums, TwoLargestProducts) {
  const auto trial =
      int8_trial({.m = 1, .n = 1, .k = 2, .stage = kSums, .a = all(255), .b = all(127)});
  ASSERT_TRUE(is_right(trial));
  EXPECT_EQ(*trial->c.data<i32>(), 64770);
}

TEST_P(ExactSums, ConstantExtremes) {
  for (const int weight : {127, -128}) {
    for (const int activation : {128, 129, 255}) {
      for (const int n : {1, 40}) {
        for (const bool int16 : {false, true}) {
          ASSERT_TRUE(is_right(int8_trial({.m = 19,
                                           .n = n,
                                           .k = 150,
                                           .stage = kSums,
                                           .int16_accumulator = int16,
                                           .a = all(activation),
                                           .b = all(weight)})));
        }
      }
    }
  }
}

TEST_P(ExactSums, TheGreatestDepth) {
  for (const int weight : {127, -128}) {
    for (const int n : {1, 17}) {
      const auto trial =
          int8_trial({.m = 3, .n = n, .k = 65792, .stage = kSums, .a = all(255), .b = all(weight)});
      ASSERT_TRUE(is_right(trial));
      EXPECT_EQ(*trial->c.data<i32>(), i64{65792} * 255 * weight);
    }
  }
  // The zero points' terms wrap on the way.
  EXPECT_TRUE(is_right(int8_trial(
      {.m = 2, .n = 5, .k = 65792, .groups = 2, .stage = {.kind = Stage::kFloat}, .a = all(255)})));
}

// Weights of opposite signs don't cancel when one of them meets a zero.
TEST_P(ExactSums, MixedSignsInOneLane) {
  for (const int period : {1, 4, 8}) {
    const auto positive = [period](int depth) { return depth / period % 2 == 0; };
    ASSERT_TRUE(is_right(int8_trial(
        {.m = 20,
         .n = 70,
         .k = 128,
         .stage = kSums,
         .int16_accumulator = true,
         .a = [&](int row, int depth) { return positive(depth) == (row % 2 == 0) ? 255 : 0; },
         .b = [&](int depth, int) { return positive(depth) ? 60 : -60; }})));
  }
}

struct Edge {
  int steps;
  int activation;
  int lane_sum;
};

// For each burst length, lane sums on both sides of the most that 16 bits hold.
std::vector<Edge> edges() {
  std::vector<Edge> result;
  for (const int steps : {1, 2, 4, 8}) {
    for (const int activation : {255, 217, 129, 128, 127, 64, 33, 17}) {
      const int most = 32767 / activation;
      const int least = -32768 / activation;
      for (const int sum : {most, most + 1, least, least - 1}) {
        if (sum <= 127 * 2 * steps && sum >= -128 * 2 * steps) {
          result.push_back({steps, activation, sum});
        }
      }
    }
  }
  return result;
}

// Mostly deep enough for the longest bursts to be worth their while.
GemmCase random_sums(Random& random) {
  const int depth = random.one_in(5) ? random.between(32, 127) : random.between(128, 330);
  GemmCase gemm = with_random_options(
      {random.pick({1, 5, 24}), random.pick({2, 16, 70}), depth, random.pick({1, 1, 2})}, random);
  gemm.stage = kSums;
  gemm.int16_accumulator = !random.one_in(3);
  if (random.one_in(4)) gemm.blocking = fbgemm::BlockingFactors{6, 64, 16, 2, 12, 136, 64};
  return gemm;
}

TEST_P(ExactSums, EveryLaneAtTheEdge) {
  Random random;
  for (const Edge edge : edges()) {
    GemmCase gemm = random_sums(random);
    gemm.a = all(edge.activation);
    gemm.b = [&](int depth, int) {
      return part(edge.lane_sum, 2 * edge.steps, depth / 4 % edge.steps * 2 + depth % 2);
    };
    ASSERT_TRUE(is_right(int8_trial(gemm), {random.between(1, 3)}))
        << edge.steps << " steps of " << edge.activation << " on " << edge.lane_sum;
  }
}

// Whatever measures the ranges must miss no row, column or depth, nor assume where bursts start.
TEST_P(ExactSums, OneLaneOfOneRowAtTheEdge) {
  Random random;
  const auto somewhere = [&](int count) {
    return random.pick({0, count - 1, random.between(0, count - 1)});
  };
  for (int round = 0; round < 3; ++round) {
    for (const Edge edge : edges()) {
      GemmCase gemm = random_sums(random);
      const int row = somewhere(gemm.m);
      const int column = somewhere(gemm.n * gemm.groups);
      const int lane = random.between(0, 1);
      int first_step = somewhere((gemm.k + 2 - 2 * lane) / 4 - edge.steps + 1);
      if (round == 0) first_step -= first_step % edge.steps;
      const auto in_burst = [&](int depth) {
        const int step = depth / 4 - first_step;
        return step >= 0 && step < edge.steps && depth / 2 % 2 == lane;
      };
      gemm.a = [&](int i, int depth) {
        return i == row && in_burst(depth) ? edge.activation : (i + depth) % 8;
      };
      gemm.b = [&](int depth, int j) {
        if (j != column) return (depth + j) % 3 - 1;
        const int index = (depth / 4 - first_step) * 2 + depth % 2;
        return in_burst(depth) ? part(edge.lane_sum, 2 * edge.steps, index) : 0;
      };
      ASSERT_TRUE(is_right(int8_trial(gemm), {random.between(1, 3)}))
          << edge.steps << " steps of " << edge.activation << " on " << edge.lane_sum << " in row "
          << row << ", column " << column << ", from step " << first_step;
    }
  }
}

// The data that the cheap sequences are for, through every stage and tile shape.
TEST_P(ExactSums, NarrowRanges) {
  Random random;
  for (int round = 0; round < 250; ++round) {
    GemmCase gemm =
        with_random_options({random.between(1, 20), random.between(1, random.one_in(5) ? 4 : 140),
                             random.between(1, 230)},
                            random);
    const int activations = random.pick({15, 63, 127, 128, 255});
    const int weights = random.pick({3, 7, 15, 31, 63, 127});
    gemm.int16_accumulator = !random.one_in(3);
    gemm.a = [&](int, int) { return random.between(0, activations); };
    gemm.b = [&](int, int) { return random.between(-weights - 1, weights); };
    ASSERT_TRUE(is_right(int8_trial(gemm))) << activations << " by " << weights;
  }
}

// A kernel that runs along the depth may pair other weights than those that packing measured.
TEST_P(ExactSums, OppositeSignsInEachAlignedPair) {
  for (int k = 60; k < 200; ++k) {
    ASSERT_TRUE(is_right(
        int8_trial({.m = 9,
                    .n = 1 + k / 4 % 5,
                    .k = k,
                    .stage = kSums,
                    .a = all(255),
                    .b = [](int depth, int) { return (depth + 1) / 2 % 2 == 0 ? 127 : -128; }})));
  }
}

TEST_P(ExactSums, NarrowRangesOverSeveralCacheBlocks) {
  Random random;
  for (const int weights : {3, 15, 31, 63}) {
    // Blocks of rows differ in their ranges, so each needs a proof of its own.
    const auto a = [&](int row, int) { return random.between(0, row % 600 < 550 ? 63 : 255); };
    const auto b = [&](int, int) { return random.pick({weights, weights, weights, -1}); };
    ASSERT_TRUE(
        is_right(int8_trial({.m = 1100, .n = 17, .k = 130, .stage = kSums, .a = a, .b = b})));
    ASSERT_TRUE(
        is_right(int8_trial({.m = 7, .n = 35, .k = 17011, .stage = kSums, .a = a, .b = b})));
  }
}

}  // namespace
}  // namespace briskgemm::test
