#include <bit>
#include <numeric>

#include "fbgemm/FbgemmConvert.h"
#include "quantize_oracle.h"
#include "support/each_target.h"
#include "support/guarded_buffer.h"
#include "support/refusal.h"
#include "support/short_names.h"

namespace briskgemm::test {
namespace {

using std::uint16_t;
using std::uint32_t;

using Converting = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(Converting);

float with_bits(uint32_t value) { return std::bit_cast<float>(value); }

// IEEE 754's definition, for magnitudes. 0x7c00 gives 65536, where the next step would be.
float half_value(int half) {
  const int exponent = half >> 10, digits = half & 0x3ff;
  return std::ldexp(static_cast<float>(exponent == 0 ? digits : 1024 + digits),
                    std::max(exponent, 1) - 25);
}

std::vector<uint16_t> all_values() {
  std::vector<uint16_t> values(1 << 16);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

struct Edges {
  std::vector<float> values;
  std::vector<uint16_t> nearest, truncated;

  void add(float value, int to_nearest, int to_zero) {
    for (const uint32_t sign : {0, 0x8000}) {
      values.push_back(with_bits(bits(value) | sign << 16));
      nearest.push_back(to_nearest | sign);
      truncated.push_back(to_zero | sign);
    }
  }
};

// Every half, every midpoint between two, and the floats next to those.
Edges half_edges() {
  Edges edges;
  for (int half = 0; half < 0x7c00; ++half) {
    const float low = half_value(half), high = half_value(half + 1), middle = (low + high) / 2;
    edges.add(low, half, half);
    edges.add(std::nextafter(low, high), half, half);
    edges.add(std::nextafter(middle, low), half, half);
    edges.add(middle, half + half % 2, half);
    edges.add(std::nextafter(middle, high), half + 1, half);
    edges.add(std::nextafter(high, low), half + 1, half);
  }
  for (int exponent = 16; exponent < 128; ++exponent) {
    edges.add(std::ldexp(1.0F, exponent), 0x7c00, 0x7bff);
    edges.add(std::ldexp(1.99F, -10 - exponent), 0, 0);
  }
  edges.add(kInfinity, 0x7c00, 0x7c00);
  edges.add(with_bits(0x7f800001), 0x7e00, 0x7e00);
  edges.add(with_bits(0x7f812345), 0x7e09, 0x7e09);
  edges.add(with_bits(0x7fffffff), 0x7fff, 0x7fff);
  return edges;
}

TEST(Convert, ScalarsRoundAtEveryEdge) {
  const Edges edges = half_edges();
  for (std::size_t i = 0; i < edges.values.size(); ++i) {
    const float value = edges.values[i];
    ASSERT_EQ(fbgemm::cpu_float2half(value), edges.nearest[i]) << value;
    ASSERT_EQ(fbgemm::cpu_float2half_rn(value), edges.nearest[i]) << value;
    ASSERT_EQ(fbgemm::cpu_float2half_rz(value), edges.truncated[i]) << value;
  }
}

TEST_P(Converting, EveryHalfToFloat) {
  const std::vector<uint16_t> halves = all_values();
  std::vector<float> floats(halves.size());
  fbgemm::Float16ToFloat_simd(halves.data(), floats.data(), halves.size());
  for (const uint32_t half : halves) {
    const uint32_t magnitude = half & 0x7fff;
    uint32_t expected = bits(half_value(static_cast<int>(magnitude)));
    if (magnitude == 0x7c00) expected = bits(kInfinity);
    if (magnitude > 0x7c00) expected = 0x7fc00000 | (half & 0x3ff) << 13;
    expected |= (half & 0x8000) << 16;
    ASSERT_EQ(bits(floats[half]), expected) << half;
    ASSERT_EQ(bits(fbgemm::cpu_half2float(half)), expected) << half;
  }
}

TEST_P(Converting, FloatToHalfAtEveryEdge) {
  const Edges edges = half_edges();
  const std::size_t count = edges.values.size();
  std::vector<uint16_t> halves(count);
  std::vector<float> rounded(count), flushed(count);
  for (const bool clip : {false, true}) {
    fbgemm::FloatToFloat16_simd(edges.values.data(), halves.data(), count, clip);
    fbgemm::RoundToFloat16(edges.values.data(), rounded.data(), count, clip);
    fbgemm::RoundToFloat16(edges.values.data(), flushed.data(), count, clip, true);
    for (std::size_t i = 0; i < count; ++i) {
      const int magnitude = edges.nearest[i] & 0x7fff;
      const uint16_t half = edges.nearest[i] - (clip && magnitude == 0x7c00 ? 1 : 0);
      ASSERT_EQ(halves[i], half) << edges.values[i];
      ASSERT_EQ(bits(rounded[i]), bits(fbgemm::cpu_half2float(half)));
      ASSERT_EQ(bits(flushed[i]), magnitude < 0x400 ? 0 : bits(rounded[i]));
    }
  }
}

TEST_P(Converting, EveryBfloat16AndItsEdges) {
  const std::vector<uint16_t> tops = all_values();
  std::vector<float> floats(tops.size());
  std::vector<uint16_t> rounded(tops.size());
  fbgemm::Bfloat16ToFloat_simd(tops.data(), floats.data(), tops.size());
  for (const uint32_t top : tops) {
    ASSERT_EQ(bits(floats[top]), top << 16);
    ASSERT_EQ(bits(fbgemm::cpu_bf162float(top)), top << 16);
  }
  for (const uint32_t rest : {0, 1, 0x7fff, 0x8000, 0xffff}) {
    for (const uint32_t top : tops) floats[top] = with_bits(top << 16 | rest);
    fbgemm::FloatToBfloat16_simd(floats.data(), rounded.data(), tops.size());
    for (const uint32_t top : tops) {
      ASSERT_EQ(rounded[top], fbgemm::cpu_float2bfloat16(floats[top]));
      if (std::isnan(floats[top])) {
        ASSERT_TRUE(std::isnan(fbgemm::cpu_bf162float(rounded[top]))) << top;
      } else {
        ASSERT_EQ(rounded[top], top + rest / 0x8000);
      }
    }
  }
}

TEST_P(Converting, EveryLengthMatchesThePortableTwin) {
  Random random;
  const auto check = [&](auto simd, auto ref, const auto& from, auto zero) {
    const GuardedBuffer<decltype(zero)> to(from.size(),
                                           random.pick({Guard::kBehind, Guard::kBefore}));
    std::vector<decltype(zero)> expected(from.size());
    simd(from.data(), to.data(), from.size());
    ref(from.data(), expected.data(), from.size());
    ASSERT_EQ(to.to_vector(), expected);
  };
  for (int size = 0; size < 70; ++size) {
    const Guard guard = random.pick({Guard::kBehind, Guard::kBefore});
    const GuardedBuffer<float> floats(random.values(size, -9.0F, 9.0F), guard);
    const GuardedBuffer<uint16_t> words(random.values<uint16_t>(size, 0, 0x7c00), guard);
    check([](auto... all) { fbgemm::FloatToFloat16_simd(all...); },
          [](auto... all) { fbgemm::FloatToFloat16_ref(all...); }, floats, uint16_t{});
    check(fbgemm::FloatToBfloat16_simd, fbgemm::FloatToBfloat16_ref, floats, uint16_t{});
    check(fbgemm::Float16ToFloat_simd, fbgemm::Float16ToFloat_ref, words, 0.0F);
    check(fbgemm::Bfloat16ToFloat_simd, fbgemm::Bfloat16ToFloat_ref, words, 0.0F);

    std::vector<float> expected = floats.to_vector();
    for (float& value : expected) value = fbgemm::cpu_half2float(fbgemm::cpu_float2half(value));
    fbgemm::RoundToFloat16(floats.data(), floats.data(), size);
    ASSERT_EQ(floats.to_vector(), expected);
  }
}

TEST(Convert, RefusesBadArguments) {
  float real = 0;
  uint16_t half = 0;
  EXPECT_NO_THROW(fbgemm::FloatToFloat16_simd(nullptr, nullptr, 0));
  EXPECT_TRUE(refuses([&] { fbgemm::FloatToFloat16_simd(nullptr, &half, 1); }, {"src", "null"}));
  EXPECT_TRUE(refuses([&] { fbgemm::Float16ToFloat_ref(&half, nullptr, 1); }, {"dst", "null"}));
  EXPECT_TRUE(refuses([&] { fbgemm::RoundToFloat16(&real, nullptr, 1); }, {"output", "null"}));
  EXPECT_TRUE(refuses([&] { fbgemm::Float16ToFloat_simd(&half, &real, -1); }, {"size", "-1"}));
}

}  // namespace
}  // namespace briskgemm::test
