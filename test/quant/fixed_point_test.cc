#include <gtest/gtest.h>
#include <algorithm>
#include <cmath>

#include "fbgemm/QuantUtils.h"
#include "support/each_target.h"
#include "support/guarded_buffer.h"
#include "support/random.h"
#include "support/refusal.h"
#include "support/threads.h"

namespace briskgemm::test {
namespace {

using FixedPoint = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(FixedPoint);

__extension__ using Wide = __int128;

int any_size(Random& random) {
  if (random.one_in(8)) return random.pick({INT32_MIN, INT32_MAX, 0});
  return random.between(INT32_MIN, INT32_MAX) >> random.pick({0, random.between(0, 31)});
}

template <class T>
void check_arrays() {
  Random random;
  for (int round = 0; round < 600; ++round) {
    const int count = round % 150;
    const int precision = random.pick<int>({8 * sizeof(T), random.between(1, 8 * sizeof(T))});
    const fbgemm::RequantizationParams params{
        .real_multiplier = 0,
        .multiplier = any_size(random),
        .right_shift = random.pick({random.between(0, 70), random.between(28, 36)}),
        .target_qparams = {.scale = 0,
                           .zero_point = random.pick({any_size(random), random.between(0, 9)}),
                           .precision = precision}};
    const Guard guard = random.pick({Guard::kBehind, Guard::kBefore});
    const GuardedBuffer<std::int32_t> sums(count, guard);
    for (std::int32_t& sum : sums) sum = any_size(random);
    const GuardedBuffer<T> steps(count, guard);
    const int ids = random.between(1, 2);
    run_in_turn(ids, [&](int id) {
      fbgemm::RequantizeFixedPoint(sums.data(), steps.data(), count, params, id, ids);
    });
    const Wide lowest = std::is_signed_v<T> ? -(Wide{1} << (precision - 1)) : 0;
    for (int i = 0; i < count; ++i) {
      const Wide half = (Wide{1} << params.right_shift) / 2;
      const Wide product = (Wide{sums[i]} * params.multiplier + half) >> params.right_shift;
      const auto expected = static_cast<T>(std::clamp(product + params.target_qparams.zero_point,
                                                      lowest, lowest + (Wide{1} << precision) - 1));
      ASSERT_EQ(steps[i], expected)
          << sums[i] << " * " << params.multiplier << " >> " << params.right_shift;
      ASSERT_EQ(fbgemm::RequantizeFixedPoint<T>(sums[i], params), expected);
    }
  }
}

TEST_P(FixedPoint, IsExactForEveryMultiplierAndShift) {
  check_arrays<std::uint8_t>();
  check_arrays<std::int8_t>();
  check_arrays<std::uint16_t>();
  check_arrays<std::int32_t>();
}

std::pair<std::int32_t, int> chosen(float real, int precision = 32) {
  std::pair<std::int32_t, int> result;
  fbgemm::ChooseRequantizationMultiplier(real, &result.first, &result.second, precision);
  return result;
}

TEST(FixedPointMultiplier, IsTheRealOneExactly) {
  for (const float real : {0.3F, 1.7F, -0.003F, 1e-42F, 2e9F, 0.0F}) {
    const auto [multiplier, shift] = chosen(real);
    EXPECT_EQ(std::ldexp(static_cast<double>(multiplier), -shift), real);
  }
  EXPECT_EQ(chosen(0.5F), std::pair(1 << 30, 31));
  EXPECT_EQ(chosen(0.3F, 8), std::pair(77, 32));
  EXPECT_EQ(chosen(0.9999F, 8), std::pair(64, 30));
  EXPECT_TRUE(refuses([] { chosen(3e9F); }, {"3e+09"}));
  EXPECT_TRUE(refuses([] { chosen(NAN); }, {"finite"}));
  EXPECT_TRUE(refuses([] { chosen(1, 33); }, {"precision is 33"}));
}

TEST(FixedPointScalars, RoundAndClamp) {
  EXPECT_EQ(fbgemm::SaturatingRoundingMulWithShift(-3, 1, 1), -1);
  EXPECT_EQ(fbgemm::SaturatingRoundingMulWithShift(INT32_MIN, INT32_MIN, 63), 1);
  EXPECT_EQ(fbgemm::Requantize<std::int32_t>(-9, 0, 1, 0, 8), 0);
  EXPECT_EQ(fbgemm::Requantize<std::int8_t>(-999, 0, 1, 0, 8, true), -128);
  EXPECT_EQ(fbgemm::Requantize<std::uint8_t>(5, 10, 0.5F, 8), 12);
  EXPECT_EQ(fbgemm::clamp(300, 8), 255);
  EXPECT_EQ(fbgemm::clamp(UINT64_MAX, 7), 127);
  EXPECT_EQ(fbgemm::clamp(NAN, 8), 0);
  EXPECT_EQ((fbgemm::clamp<float, std::int32_t>(3e9F, 32, true)), INT32_MAX);
  EXPECT_EQ((fbgemm::clamp<int, std::int8_t>(-9, 4, true)), -8);
  const fbgemm::TensorQuantizationParams params{.scale = 0.5F, .zero_point = 10, .precision = 7};
  EXPECT_EQ(params.Min(), -5);
  EXPECT_EQ(params.Max(), 58.5F);
}

TEST(FixedPointScalars, RefuseAResultThatWouldWrap) {
  EXPECT_TRUE(
      refuses([] { fbgemm::Requantize<std::int8_t>(200, 0, 1.0F, 8); }, {"8 unsigned bits"}));
  EXPECT_TRUE(
      refuses([] { fbgemm::Requantize<std::uint8_t>(-1, 0, 1, 0, 8, true); }, {"8 signed"}));
  EXPECT_TRUE(refuses([] { fbgemm::clamp(300, 9); }, {"clamp", "9"}));
  EXPECT_TRUE(
      refuses([] { fbgemm::SaturatingRoundingMulWithShift(1, 1, -1); }, {"right_shift is -1"}));
}

}  // namespace
}  // namespace briskgemm::test
