#include <gtest/gtest.h>
#include <cfloat>

#include "fbgemm/QuantUtils.h"
#include "quantize_oracle.h"
#include "support/refusal.h"

namespace briskgemm::test {
namespace {

using fbgemm::ChooseQuantizationParams;

void expect_params(fbgemm::TensorQuantizationParams params, float scale, int zero_point) {
  EXPECT_EQ(params.scale, scale);
  EXPECT_EQ(params.zero_point, zero_point);
}

TEST(ChooseParams, WidensTheRangeToZero) {
  expect_params(ChooseQuantizationParams(-55, 200, 0, 255), 1, 55);
  expect_params(ChooseQuantizationParams(100, 510, 0, 255), 2, 0);
  expect_params(ChooseQuantizationParams(-510, -100, -128, 127), 2, 127);
}

TEST(ChooseParams, PreservesSparsityWithASymmetricRange) {
  expect_params(ChooseQuantizationParams(-1, 254, -128, 127, true), 2, 0);
  expect_params(ChooseQuantizationParams(-256, 1, 0, 255, true), 2, 128);
  expect_params(ChooseQuantizationParams(0, 510, 0, 255, true), 2, 0);
}

TEST(ChooseParams, RoundsTheScaleUpToAPowerOfTwo) {
  expect_params(ChooseQuantizationParams(0, 255, 0, 255, false, true), 1, 0);
  expect_params(ChooseQuantizationParams(0, 256, 0, 255, false, true), 2, 0);
  expect_params(ChooseQuantizationParams(0, 1, 0, 255, false, true), 0x1p-7F, 0);
  expect_params(ChooseQuantizationParams(0, 0x1p60F, 0, 255, false, true), 0x1p53F, 0);
}

TEST(ChooseParams, KeepsTheScaleUsable) {
  expect_params(ChooseQuantizationParams(0, 0, 0, 255), 0.1F, 0);
  expect_params(ChooseQuantizationParams(0, 1e-40F, 0, 255), 0.1F, 0);
  expect_params(ChooseQuantizationParams(0, 1e-6F, 0, 255), 6.1e-5F, 0);
  expect_params(ChooseQuantizationParams(-1e-6F, 0, 0, 255), 6.1e-5F, 255);
  expect_params(ChooseQuantizationParams(-1e-6F, 4e-6F, 0, 255), 6.1e-5F, 51);
  EXPECT_EQ(ChooseQuantizationParams(-FLT_MAX, FLT_MAX, 0, 255).scale, FLT_MAX / 127.5F);
}

TEST(ChooseParams, TakesTheBoundsOfAnObserverThatSawNothing) {
  expect_params(ChooseQuantizationParams(kInfinity, -kInfinity, 0, 255), 0.1F, 0);
  expect_params(ChooseQuantizationParams(kInfinity, -kInfinity, 0, 255, true, true), 0.125F, 0);
  EXPECT_TRUE(refuses([] { ChooseQuantizationParams(kInfinity, 0, 0, 255); }, {"min is inf"}));
  EXPECT_TRUE(refuses([] { ChooseQuantizationParams(-kInfinity, kInfinity, 0, 255); }, {"-inf"}));
}

TEST(ChooseParams, SetsThePrecision) {
  EXPECT_EQ(ChooseQuantizationParams(-1, 1, 0, 255).precision, 8);
  EXPECT_EQ(ChooseQuantizationParams(-1, 1, 0, 127).precision, 7);
  EXPECT_EQ(ChooseQuantizationParams(-1, 1, -127, 127).precision, 8);
  EXPECT_EQ(ChooseQuantizationParams(-1, 1, -128, 0).precision, 8);
  EXPECT_EQ(ChooseQuantizationParams(-1, 1, INT32_MIN, INT32_MAX).precision, 32);
}

TEST(ChooseParams, BothEndsSurviveWithinHalfAStep) {
  Random random;
  for (int round = 0; round < 2000; ++round) {
    const float size = random.pick({1e-4F, 1.0F, 1e20F});
    const float min = random.real(-size, size), max = min + random.real(0, size);
    const auto params = ChooseQuantizationParams(min, max, 0, 255, false, random.one_in(2));
    for (const float end : {min, max}) {
      ASSERT_NEAR(fbgemm::FusedQuantizeDequantize<std::uint8_t>(end, params), end,
                  params.scale * 0.501);
    }
  }
}

TEST(ChooseParams, RefusesWhatNoScaleCovers) {
  EXPECT_TRUE(refuses([] { ChooseQuantizationParams(kNan, 1, 0, 255); }, {"min is nan"}));
  EXPECT_TRUE(refuses([] { ChooseQuantizationParams(0, kNan, 0, 255); }, {"max is nan"}));
  EXPECT_TRUE(refuses([] { ChooseQuantizationParams(0, kInfinity, 0, 255); }, {"max is inf"}));
  EXPECT_TRUE(refuses([] { ChooseQuantizationParams(2, 1, 0, 255); }, {"min is 2", "max is 1"}));
  EXPECT_TRUE(refuses([] { ChooseQuantizationParams(0, 1, 5, 5); }, {"qmax is 5"}));
  EXPECT_TRUE(refuses([] { ChooseQuantizationParams(-1, 1, 0, 1, true); }, {"qmax is 1"}));
  EXPECT_TRUE(refuses([] { ChooseQuantizationParams(-FLT_MAX, FLT_MAX, 0, 1); }, {"finite scale"}));
}

}  // namespace
}  // namespace briskgemm::test
