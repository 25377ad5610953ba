// cblas_gemm_compute on inexact data. Each output must have the bits of one fma chain, so none
// depends on the target, the thread count or the rest of the batch.
#include <gtest/gtest.h>
#include <cmath>

#include "fbgemm/FbgemmFP16.h"
#include "support/each_target.h"
#include "support/float_trial.h"
#include "support/random.h"
#include "support/refusal.h"
#include "support/short_names.h"

namespace briskgemm::test {
namespace {

using FloatGemm = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(FloatGemm);

FloatCase random_case(int m, int n, int k, Random& random) {
  return {.m = m,
          .n = n,
          .k = k,
          .type = kWeightTypes.at(random.between(0, 2)),
          .alpha = random.pick({1.0F, 1.0F, -0.37F, 1e-4F}),
          .beta = random.pick({0.0F, 0.0F, 1.0F, -0.3F}),
          .transpose_b = random.one_in(2),
          .brow = random.pick({512, 512, 16, 32, random.between(1, 100)}),
          .borrowed_bcol = random.pick({0, 0, 16, 32}),
          .guard = random.one_in(3) ? Guard::kBefore : Guard::kBehind};
}

TEST_P(FloatGemm, EveryTileHeightAndWidth) {
  Random random;
  for (int m = 1; m <= 31; ++m) {
    for (int panels = 1; panels <= 9; ++panels) {
      const int n = 16 * panels - (random.one_in(3) ? 0 : random.between(1, 15));
      ASSERT_TRUE(is_right(float_trial(random_case(m, n, random.between(1, 20), random))));
    }
  }
}

TEST_P(FloatGemm, EveryColumnTail) {
  Random random;
  for (const WeightType type : kWeightTypes) {
    for (int n = 1; n <= 145; ++n) {
      const int m = random.pick({1, 2, 7, 15});
      ASSERT_TRUE(is_right(float_trial({m, n, 5, type, 1, random.pick({0.0F, 0.7F})})));
    }
  }
}

TEST_P(FloatGemm, EveryDepthAroundTheRowBlocks) {
  Random random;
  for (const int bcol : {0, 16, 32}) {
    for (int k = 1; k <= 67; ++k) {
      FloatCase gemm = random_case(random.between(1, 16), random.between(1, 70), k, random);
      gemm.brow = random.pick({16, 32});
      gemm.borrowed_bcol = bcol;
      ASSERT_TRUE(is_right(float_trial(gemm)));
    }
  }
}

// With AVX2, each panel of 16-bit weights is converted once for all of these rows.
TEST_P(FloatGemm, ManyRows) {
  Random random;
  for (int m = 32; m < 56; ++m) {
    FloatCase gemm = random_case(m, random.between(16, 100), random.between(130, 330), random);
    gemm.brow = random.pick({512, 150});
    ASSERT_TRUE(is_right(float_trial(gemm), {random.pick({1, 1, 2})}));
  }
}

// Most of these swap their operands.
TEST_P(FloatGemm, FewColumnsAndManyRows) {
  Random random;
  for (int trial = 0; trial < 60; ++trial) {
    const int n = 1 + trial % 5;
    FloatCase gemm =
        random_case(16 * n + random.between(0, 50), n, 48 * n + random.between(0, 50), random);
    gemm.brow = random.pick({512, 512, 67});
    ASSERT_TRUE(is_right(float_trial(gemm)));
  }
  ASSERT_TRUE(is_right(float_trial(random_case(421, 3, 1301, random)), {2}));
}

TEST_P(FloatGemm, SeveralCacheBlocks) {
  Random random;
  for (const auto& [m, n, k] : {std::array{531, 20, 9},
                                {1100, 1, 70},
                                {3, 4113, 10},
                                {1, 70, 1537},
                                {9, 19, 9001},
                                {40, 130, 1025},
                                {20, 1100, 130}}) {
    ASSERT_TRUE(is_right(float_trial({m, n, k})));
    ASSERT_TRUE(is_right(float_trial(random_case(m, n, k, random)), {3}));
  }
  EXPECT_TRUE(is_right(float_trial({.m = 9, .n = 20, .k = 9001, .brow = 20000})));
}

// Weights that exceed L1 are read in another order, or fetched ahead.
TEST_P(FloatGemm, LargeWeightsAndFewRows) {
  Random random;
  for (int round = 0; round < 36; ++round) {
    const int n = random.between(60, 700);
    FloatCase gemm = random_case(1 + round % 12, n, random.between(22000, 50000) / n, random);
    gemm.brow = random.pick({512, gemm.k * 2 / 3});
    ASSERT_TRUE(is_right(float_trial(gemm)));
  }
}

// Its blocks have few rows.
TEST_P(FloatGemm, ShortDepthAndManyColumns) {
  for (const int k : {1, 8}) {
    EXPECT_TRUE(is_right(float_trial({.m = 179, .n = 3001, .k = k, .beta = 0.5F})));
  }
}

TEST_P(FloatGemm, EmptySizes) {
  for (const auto& [m, n, k] : {std::array{0, 5, 5}, {5, 0, 5}, {5, 21, 0}, {0, 0, 0}}) {
    for (const WeightType type : kWeightTypes) {
      for (const float beta : {0.0F, 1.0F, 0.5F}) {
        ASSERT_TRUE(
            is_right(float_trial({m, n, k, type, 1, beta, type == WeightType::kBf16}), {3}));
      }
    }
  }
}

TEST_P(FloatGemm, EachElementBelongsToOneThreadId) {
  Random random;
  for (const auto& [m, n, k] : {std::array{1, 700, 64}, {130, 100, 40}, {3, 5, 7}, {300, 2, 70}}) {
    for (const int threads : {2, 3, 4, 8, 17, 64}) {
      FloatCase gemm = random_case(m, n, k, random);
      gemm.alpha = 1;
      ASSERT_TRUE(shares_are_disjoint(float_trial(gemm), threads));
    }
  }
}

TEST_P(FloatGemm, ThreadsAtOnceShareTheWeights) {
  for (const WeightType type : kWeightTypes) {
    ASSERT_TRUE(is_right(float_trial({33, 130, 100, type, 1, 0.5F}), {5, true}));
  }
}

TEST_P(FloatGemm, NanAndInfinityStayInTheirRowAndColumn) {
  constexpr int kSize = 19;
  std::vector<float> a(kSize * kSize, 1);
  std::vector<float> b(kSize * kSize, 1);
  std::vector<float> c(kSize * kSize);
  a[3 * kSize] = INFINITY;
  b[kSize * kSize - 1] = NAN;
  const fbgemm::PackedGemmMatrixFP16 packed(kPlain, kSize, kSize, 1, b.data());
  fbgemm::cblas_gemm_compute(kPlain, kSize, a.data(), packed, 0, c.data());
  for (int i = 0; i < kSize; ++i) {
    EXPECT_TRUE(std::isnan(c[i * kSize + kSize - 1]));
    for (int j = 0; j < kSize - 1; ++j) ASSERT_EQ(c[i * kSize + j], i == 3 ? INFINITY : kSize);
  }
}

TEST(FloatGemmArguments, AreRefusedBeforeAnythingIsWritten) {
  const std::vector<float> ones(16, 1);
  std::vector<float> c(16, 7);
  const fbgemm::PackedGemmMatrixFP16 b(kPlain, 4, 4, 1, ones.data());
  const auto call = [&](int m, const float* a, float* out, int id, int threads) {
    return [=, &b] { fbgemm::cblas_gemm_compute(kPlain, m, a, b, 0.5F, out, id, threads); };
  };
  EXPECT_TRUE(refuses(call(-3, ones.data(), c.data(), 0, 1), {"m is -3"}));
  EXPECT_TRUE(refuses(call(4, nullptr, c.data(), 0, 1), {"A is null"}));
  EXPECT_TRUE(refuses(call(4, ones.data(), nullptr, 0, 1), {"C is null"}));
  EXPECT_TRUE(refuses(call(4, ones.data(), c.data(), 2, 2), {"thread_id is 2"}));
  EXPECT_TRUE(refuses(call(4, ones.data(), c.data(), -1, 2), {"thread_id is -1"}));
  EXPECT_TRUE(refuses(call(0, ones.data(), c.data(), 0, 0), {"num_threads is 0"}));
  EXPECT_EQ(c, std::vector<float>(16, 7));
  EXPECT_NO_THROW(call(0, nullptr, nullptr, 0, 1)());
}

}  // namespace
}  // namespace briskgemm::test
