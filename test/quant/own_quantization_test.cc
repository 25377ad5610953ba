// briskgemm/quantization.h, which follows ONNX where FBGEMM's functions keep FBGEMM's bytes.
#include <gtest/gtest.h>
#include <bit>
#include <cfloat>

#include "briskgemm/quantization.h"
#include "fbgemm/QuantUtils.h"
#include "quantize_oracle.h"
#include "support/each_target.h"
#include "support/guarded_buffer.h"
#include "support/refusal.h"

namespace briskgemm::test {
namespace {

using OwnQuantization = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(OwnQuantization);

// Every exponent is as likely as any other, and subnormals of every length are common.
float any_positive_float(Random& random) {
  const int most_bits = random.one_in(4) ? 1 << random.between(0, 23) : 0x7f7fffff;
  return std::bit_cast<float>(random.between(1, most_bits));
}

template <class Byte>
void check_against_onnx() {
  constexpr int kLowest = std::numeric_limits<Byte>::min();
  constexpr int kHighest = std::numeric_limits<Byte>::max();
  Random random;
  for (int round = 0; round < 700; ++round) {
    const int count = round < 600 ? round % 150 : random.between(500, 1200);
    const float scale = random.one_in(2) ? any_positive_float(random) : random.between(1, 99);
    const Quantization quantization{scale, random.between(kLowest, kHighest)};
    const Guard guard = random.pick({Guard::kBehind, Guard::kBefore});
    const GuardedBuffer reals(awkward_floats(random, count, scale, std::min(300.0F, 1e38F / scale)),
                              guard);
    const GuardedBuffer<Byte> bytes(count, guard);
    const GuardedBuffer<float> back(count, guard);
    quantize(reals, quantization, bytes);
    dequantize(bytes, quantization, back);
    for (int i = 0; i < count; ++i) {
      ASSERT_EQ(bytes[i],
                expected_step(reals[i] / scale, 1, quantization.zero_point, kLowest, kHighest))
          << reals[i] << " / " << scale;
      ASSERT_EQ(back[i], static_cast<float>(bytes[i] - quantization.zero_point) * scale);
    }
  }
}

TEST_P(OwnQuantization, FollowsOnnxAtEveryScale) {
  check_against_onnx<std::uint8_t>();
  check_against_onnx<std::int8_t>();
}

TEST_P(OwnQuantization, DividesWhereFbgemmMultipliesByTheReciprocal) {
  const std::vector<float> tie = {45.5F};
  std::vector<std::int8_t> byte(1);
  quantize(tie, {7, 0}, byte);
  EXPECT_EQ(byte[0], 6);
  EXPECT_EQ(fbgemm::Quantize<std::int8_t>(tie[0], 0, 7, 8), 7);
}

template <class Byte>
void check_chosen(float min, float max) {
  SCOPED_TRACE(testing::Message() << min << " to " << max);
  const Quantization chosen = choose_quantization<Byte>(min, max);
  const double finest = (double{std::max(max, 0.0F)} - std::min(min, 0.0F)) / 255;
  ASSERT_LE(chosen.scale, finest * (1 + 1e-7) + FLT_TRUE_MIN);
  const std::vector<float> reals = {min, max, 0};
  std::vector<Byte> bytes(3);
  std::vector<float> back(3);
  quantize(reals, chosen, bytes);
  dequantize(bytes, chosen, back);
  // Next to the greatest float, the byte that lies beyond an end may not exist.
  const double steps = std::max(max, -min) > 0.99F * FLT_MAX ? 1.01 : 0.501;
  ASSERT_NEAR(back[0], min, steps * chosen.scale);
  ASSERT_NEAR(back[1], max, steps * chosen.scale);
  ASSERT_EQ(back[2], 0);
}

TEST(ChooseQuantization, IsTheFinestThatCoversAnyRange) {
  Random random;
  for (int round = 0; round < 5000; ++round) {
    const float size = random.one_in(10) ? FLT_MAX : any_positive_float(random);
    const float one_end = random.pick({size, -size});
    const float other_end = random.pick({0.0F, -one_end, random.real(-size, size)});
    check_chosen<std::uint8_t>(std::min(one_end, other_end), std::max(one_end, other_end));
    check_chosen<std::int8_t>(std::min(one_end, other_end), std::max(one_end, other_end));
    if (HasFailure()) return;
  }
}

TEST(ChooseQuantization, HasNoFloor) {
  EXPECT_FLOAT_EQ(choose_quantization<std::uint8_t>(0, 1e-5F).scale, 1e-5F / 255);
  EXPECT_EQ(choose_quantization<std::uint8_t>(0, FLT_TRUE_MIN).scale, FLT_TRUE_MIN);
}

TEST(ChooseQuantization, TakesEmptyRangesAndRefusesNonsense) {
  for (const Quantization chosen : {choose_quantization<std::int8_t>(0, 0),
                                    choose_quantization<std::uint8_t>(kInfinity, -kInfinity)}) {
    EXPECT_EQ(chosen.scale, 1);
    EXPECT_EQ(chosen.zero_point, 0);
  }
  EXPECT_TRUE(refuses([] { choose_quantization<std::int8_t>(kNan, 1); }, {"choose_quantization"}));
  EXPECT_TRUE(refuses([] { choose_quantization<std::int8_t>(0, kInfinity); }, {"max is inf"}));
}

TEST(OwnQuantizationArguments, MayNotOverlap) {
  std::vector<float> reals(8);
  const Span<std::uint8_t> inside(reinterpret_cast<std::uint8_t*>(&reals[2]), 8);
  EXPECT_TRUE(refuses([&] { quantize(reals, {1, 0}, inside); }, {"overlaps"}));
  EXPECT_TRUE(refuses([&] { dequantize(inside, {1, 0}, reals); }, {"overlaps"}));
}

}  // namespace
}  // namespace briskgemm::test
