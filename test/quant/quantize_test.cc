#include <bit>

#include "fbgemm/QuantUtils.h"
#include "quantize_oracle.h"
#include "support/each_target.h"
#include "support/guarded_buffer.h"
#include "support/refusal.h"
#include "support/short_names.h"

namespace briskgemm::test {
namespace {

using fbgemm::Dequantize;
using fbgemm::FindMinMax;
using fbgemm::FusedQuantizeDequantize;
using fbgemm::layout_t;
using fbgemm::Quantize;
using fbgemm::QuantizeGroupwise;
using fbgemm::Requantize;
using Params = fbgemm::TensorQuantizationParams;

using Quantizing = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(Quantizing);

template <class T>
std::int64_t expected(float value, float multiplier, const Params& params) {
  const double steps = std::ldexp(1.0, params.precision);
  const double lowest = std::is_signed_v<T> ? -steps / 2 : 0;
  return expected_step(value, multiplier, params.zero_point, lowest, lowest + steps - 1);
}

template <class T>
Params draw_params(Random& random) {
  constexpr int kBits = 8 * sizeof(T);
  const int inside = random.values<T>(1)[0];
  return {random.pick({0.25F, 1.0F, 0.0371F, -3.3F}),
          random.pick({0, 1, inside, inside, inside / 2, -300, 70000, INT32_MIN, INT32_MAX}),
          random.pick({kBits, kBits, kBits - 1, random.between(1, kBits)})};
}

// Every elementwise function, in its scalar and array forms.
template <class T>
void check_elementwise() {
  Random random;
  for (int len = 0; len <= 1500; len += len < 270 ? 1 : 37) {
    const Params params = draw_params<T>(random);
    const fbgemm::RequantizationParams again = {random.pick({0.5F, 3e-5F, -0.013F, 1e4F}), 0, 0,
                                                params};
    const Guard guard = random.pick({Guard::kBehind, Guard::kBefore});
    const float steps = std::ldexp(1.2F, random.pick({4, params.precision}));
    const GuardedBuffer<float> reals(awkward_floats(random, len, params.scale, steps), guard);
    const int most = random.pick({600, 1 << 22, INT32_MAX});
    const GuardedBuffer<std::int32_t> sums(random.values(len, -most - 1, most), guard);
    const GuardedBuffer<T> integers(random.values<T>(len), guard);
    const GuardedBuffer<T> quantized(len, guard), requantized(len, guard);
    const GuardedBuffer<float> dequantized(len, guard), in_place(reals.to_vector(), guard);

    const int threads = random.pick({1, 1, 1, 3, 40});
    for (int id = 0; id < threads; ++id) {
      Quantize(reals.data(), quantized.data(), len, params, id, threads);
      Requantize(sums.data(), requantized.data(), len, again, id, threads);
      Dequantize(integers.data(), dequantized.data(), len, params, id, threads);
      FusedQuantizeDequantize<T>(in_place.data(), in_place.data(), len, params, id, threads);
    }

    SCOPED_TRACE(testing::Message() << "len " << len << ", zero point " << params.zero_point
                                    << ", precision " << params.precision);
    const auto real = [&](std::int64_t step) {
      return bits(params.scale * static_cast<float>(step - params.zero_point));
    };
    for (int i = 0; i < len; ++i) {
      const std::int64_t step = expected<T>(reals[i], 1 / params.scale, params);
      ASSERT_EQ(quantized[i], step) << reals[i];
      ASSERT_EQ(Quantize<T>(reals[i], params), step) << reals[i];
      ASSERT_EQ(bits(in_place[i]), real(step)) << reals[i];
      ASSERT_EQ(bits(FusedQuantizeDequantize<T>(reals[i], params)), real(step));
      ASSERT_EQ(bits(dequantized[i]), real(integers[i]));
      ASSERT_EQ(bits(Dequantize(integers[i], params)), real(integers[i]));
      ASSERT_EQ(requantized[i], expected<T>(sums[i], again.real_multiplier, params)) << sums[i];
      ASSERT_EQ(Requantize<T>(sums[i], again), requantized[i]);
    }
  }
}

TEST_P(Quantizing, Uint8) { check_elementwise<std::uint8_t>(); }
TEST_P(Quantizing, Int8) { check_elementwise<std::int8_t>(); }
TEST_P(Quantizing, Uint16) { check_elementwise<std::uint16_t>(); }
TEST_P(Quantizing, Int16) { check_elementwise<std::int16_t>(); }
TEST_P(Quantizing, Int32) { check_elementwise<std::int32_t>(); }

TEST_P(Quantizing, RoundsBeforeAddingTheZeroPoint) {
  const std::vector<float> reals = {0.5F, 1.5F, -0.5F, 3e9F, kInfinity, -kInfinity, kNan, -kNan};
  std::vector<std::int8_t> steps(reals.size());
  Quantize(reals.data(), steps.data(), 8, {1, -11, 8});
  EXPECT_EQ(steps, (std::vector<std::int8_t>{-11, -9, -11, 127, 127, -128, -128, -128}));
}

TEST_P(Quantizing, AThreadIdWritesOnlyItsShare) {
  const std::vector<float> reals(100, 7);
  std::vector<std::uint8_t> steps(100), share(100);
  Quantize(reals.data(), steps.data(), 100, {1, 0, 8}, 1, 3);
  std::fill(&share[34], &share[68], 7);
  EXPECT_EQ(steps, share);
}

TEST_P(Quantizing, AShareMayStartPastFourGibibytes) {
  constexpr std::int64_t kLength = 5'000'000'000;
  constexpr int kThreads = 1'000'000;
  const GuardedBuffer<float> reals(kLength);
  const GuardedBuffer<std::uint8_t> steps(kLength);
  reals[kLength - 1] = 5;
  Quantize(reals.data(), steps.data(), kLength, {1, 2, 8}, kThreads - 1, kThreads);
  EXPECT_EQ(steps[kLength - 1], 7);
  EXPECT_EQ(steps[kLength - 5000], 2);
  EXPECT_EQ(steps[kLength - 5001], 0);
}

template <class T, layout_t kLayout>
void check_groupwise() {
  Random random;
  for (int round = 0; round < 40; ++round) {
    const int k = random.between(1, 3), x = random.pick({1, 3, 9, 25});
    const int groups = random.pick({1, 2, 7, 37}), per_group = random.pick({1, 2, 5, 16, 33});
    const int channels = groups * per_group, count = k * channels * x;
    const GuardedBuffer<float> scales(random.values(groups, 0.1F, 2.0F));
    const GuardedBuffer<std::int32_t> zero_points(random.values(groups, -130, 260));
    const GuardedBuffer<float> reals(awkward_floats(random, count, scales[0], 300));
    const GuardedBuffer<T> steps(count);
    QuantizeGroupwise<T, kLayout>(reals.data(), k, channels, x, groups, scales.data(),
                                  zero_points.data(), steps.data());
    for (int i = 0; i < count; ++i) {
      const int g = (kLayout == layout_t::KCX ? i / x : i) % channels / per_group;
      ASSERT_EQ(steps[i], expected<T>(reals[i], 1 / scales[g], {0, zero_points[g], 8 * sizeof(T)}));
    }
  }
}

TEST_P(Quantizing, Groupwise) {
  check_groupwise<std::uint8_t, layout_t::KCX>();
  check_groupwise<std::int8_t, layout_t::KXC>();
  check_groupwise<std::uint16_t, layout_t::KXC>();
  check_groupwise<std::int32_t, layout_t::KCX>();
}

TEST_P(Quantizing, FindsTheRangeWhereverItsEndsAre) {
  Random random;
  for (int len = 1; len <= 150; ++len) {
    const GuardedBuffer<float> values(len, random.pick({Guard::kBehind, Guard::kBefore}));
    for (int place = 0; place < len; ++place) {
      const float middle = random.pick({-5.0F, 0.0F, 5.0F});
      for (float& value : values) value = middle + random.real(-1, 1);
      values[place] = middle + random.pick({-2.0F, 2.0F, -kInfinity, kInfinity});
      float min = 0, max = 0;
      FindMinMax(values.data(), &min, &max, len);
      ASSERT_EQ(min, *std::min_element(values.begin(), values.end()));
      ASSERT_EQ(max, *std::max_element(values.begin(), values.end()));
      values[place] = random.pick({kNan, -kNan});
      FindMinMax(values.data(), &min, &max, len);
      ASSERT_EQ(bits(min), bits(kNan));
      ASSERT_EQ(bits(max), bits(kNan));
    }
  }
}

// A long array is read as four parts side by side. No element near their seams may be missed.
TEST_P(Quantizing, FindsTheRangeOfALongArray) {
  constexpr int kLength = (1 << 18) + 77;
  const GuardedBuffer<float> values(kLength);
  for (int seam = 0; seam <= 4; ++seam) {
    for (int offset = -96; offset < 96; offset += 3) {
      const int place = std::clamp(seam * (kLength / 4) + offset, 0, kLength - 1);
      values[place] = 3;
      float min = 1, max = 1;
      FindMinMax(values.data(), &min, &max, kLength);
      ASSERT_EQ(min, 0);
      ASSERT_EQ(max, 3) << place;
      values[place] = 0;
    }
  }
}

TEST_P(Quantizing, MinusZeroIsBelowPlusZero) {
  for (int place = 0; place < 40; ++place) {
    std::vector<float> zeros(40, 0.0F);
    zeros[place] = -0.0F;
    float min = 1, max = 1;
    FindMinMax(zeros.data(), &min, &max, 40);
    ASSERT_EQ(bits(min), bits(-0.0F));
    ASSERT_EQ(bits(max), bits(0.0F));
  }
}

TEST(Quantize, TakesEmptyArrays) {
  EXPECT_NO_THROW(Quantize<std::uint8_t>(nullptr, nullptr, 0, {1, 0, 8}));
  EXPECT_NO_THROW(Dequantize<std::uint8_t>(nullptr, nullptr, 0, {1, 0, 8}, 1, 2));
  EXPECT_NO_THROW(QuantizeGroupwise<std::int8_t>(nullptr, 0, 4, 4, 2, nullptr, nullptr, nullptr));
  for (const int len : {0, -3}) {
    float min = 1, max = 1;
    FindMinMax(nullptr, &min, &max, len);
    EXPECT_EQ(min, 0);
    EXPECT_EQ(max, 0);
  }
}

TEST(Quantize, ScalarSignednessCanBeChosen) {
  EXPECT_EQ(Quantize<std::int32_t>(-9.0F, 0, 1.0F, 8, false), 0);
  EXPECT_EQ(Quantize<std::int32_t>(999.0F, 0, 1.0F, 8, false), 255);
}

TEST(Quantize, RefusesBadArgumentsBeforeWriting) {
  float reals[4] = {1, 1, 1, 1};
  std::uint8_t steps[4] = {};
  const std::int32_t sums[4] = {1, 1, 1, 1};
  const Params good = {1, 0, 8};
  for (const float scale : {0.0F, 1e-40F, kInfinity, kNan}) {
    const float scales[] = {1, scale};
    EXPECT_TRUE(refuses([&] { Quantize(reals, steps, 4, {scale, 0, 8}); }, {"scale"}));
    EXPECT_TRUE(refuses([&] { Quantize<std::int8_t>(1.0F, {scale, 0, 8}); }, {"scale"}));
    EXPECT_TRUE(
        refuses([&] { QuantizeGroupwise(reals, 1, 2, 2, 2, scales, sums, steps); }, {"scale"}));
  }
  EXPECT_TRUE(refuses([&] { Quantize(reals, steps, 4, {1, 0, 9}); }, {"precision", "9"}));
  EXPECT_TRUE(refuses([&] { Requantize(sums, steps, 4, {1, 0, 0, {}}); }, {"precision", "0"}));
  EXPECT_TRUE(refuses([&] { Requantize(sums, steps, 4, {kNan, 0, 0, good}); }, {"multiplier"}));
  EXPECT_TRUE(refuses([&] { Quantize(reals, steps, -4, good); }, {"len", "-4"}));
  EXPECT_TRUE(refuses([&] { Quantize(nullptr, steps, 4, good); }, {"src", "null"}));
  EXPECT_TRUE(refuses([&] { Dequantize(steps, nullptr, 4, good); }, {"dst", "null"}));
  EXPECT_TRUE(refuses([&] { Dequantize(steps, reals, 4, good, 2, 2); }, {"thread_id", "2"}));
  EXPECT_TRUE(refuses([&] { FusedQuantizeDequantize<std::int8_t>(reals, reals, 4, good, 0, 0); },
                      {"num_threads", "0"}));
  EXPECT_TRUE(
      refuses([&] { QuantizeGroupwise(reals, 1, 4, 1, 3, reals, sums, steps); }, {"G is 3"}));
  EXPECT_TRUE(refuses([&] { QuantizeGroupwise(reals, -1, 4, 1, 1, reals, sums, steps); }, {"K"}));
  EXPECT_TRUE(refuses([&] { FindMinMax(nullptr, reals, reals, 4); }, {"m is null"}));
  EXPECT_TRUE(refuses([&] { FindMinMax(reals, reals, nullptr, 4); }, {"max is null"}));
  EXPECT_EQ(std::count(steps, steps + 4, 0), 4);
  EXPECT_EQ(std::count(reals, reals + 4, 1), 4);
}

}  // namespace
}  // namespace briskgemm::test
