#include <gtest/gtest.h>
#include <cmath>

#include "fbgemm/QuantizationHelpers.h"
#include "support/guarded_buffer.h"
#include "support/random.h"
#include "support/refusal.h"

namespace briskgemm::test {
namespace {

// Tries every int8 value, nearest first. `a` points at the pair's first column.
int nearest_fit(int rows, const std::uint8_t* a, int lda, int b0, int b1) {
  for (int distance = 0;; ++distance) {
    for (const int candidate : {b1 - distance, b1 + distance}) {
      bool fits = candidate >= -128 && candidate <= 127;
      for (int i = 0; i < rows && fits; ++i) {
        const std::int64_t sum = std::int64_t{a[i * lda]} * b0 + a[i * lda + 1] * candidate;
        fits = sum >= -32768 && sum <= 32767;
      }
      if (fits) return candidate;
    }
  }
}

template <class T>
void expect_least_movement() {
  Random random(1);
  int moved = 0;
  for (int round = 0; round < 200; ++round) {
    const int m = random.between(1, random.pick({2, 60}));
    const int n = random.between(1, 30);
    const int k = random.between(1, 13);
    const bool dense = random.one_in(3);
    const int lda = dense ? k : k + random.between(0, 3);
    const int ldb = dense ? n : n + random.between(1, 9);
    const GuardedBuffer<std::uint8_t> a(random.values<std::uint8_t>((m - 1) * lda + k));
    const auto before = random.values<std::int8_t>((k - 1) * ldb + n);
    const GuardedBuffer<T> b(std::vector<T>(before.begin(), before.end()));
    if (dense) {
      fbgemm::avoidOverflow(m, n, k, a.data(), b.data());
    } else {
      fbgemm::avoidOverflow(m, n, k, a.data(), lda, b.data(), ldb);
    }
    for (int at = 0; at < static_cast<int>(before.size()); ++at) {
      const int row = at / ldb;
      const bool movable = row % 2 == 1 && at % ldb < n;
      const int expected =
          movable ? nearest_fit(m, &a[row - 1], lda, before[at - ldb], before[at]) : before[at];
      ASSERT_EQ(b[at], expected) << "round " << round << ", row " << row << ", " << at % ldb;
      moved += expected != before[at];
    }
  }
  EXPECT_GT(moved, 500);
}

TEST(AvoidOverflow, MovesInt8WeightsByTheLeastAmount) { expect_least_movement<std::int8_t>(); }

TEST(AvoidOverflow, MovesFloatWeightsByTheLeastAmount) { expect_least_movement<float>(); }

TEST(AvoidOverflow, UsesTheWholeRangeOfInt16) {
  const std::uint8_t a[] = {255, 1};
  std::vector<std::int8_t> b = {-128, 127, -128, 127};  // -32768 and 32512.
  fbgemm::avoidOverflow(1, 2, 2, a, b.data());
  EXPECT_EQ(b, (std::vector<std::int8_t>{-128, 127, -128, 127}));
  const std::uint8_t wider[] = {255, 191};
  b = {127, 127, 2, 3};  // 32767 and 32958.
  fbgemm::avoidOverflow(1, 2, 2, wider, b.data());
  EXPECT_EQ(b, (std::vector<std::int8_t>{127, 127, 2, 2}));
}

TEST(AvoidOverflow, KeepsFractionsThatFit) {
  const std::uint8_t a[] = {255, 255};
  std::vector<float> b = {100.25F, 100.25F, 28.125F, 28.5F};
  fbgemm::avoidOverflow(1, 2, 2, a, b.data());
  EXPECT_EQ(b, (std::vector<float>{100.25F, 100.25F, 28.125F, 28}));
}

TEST(AvoidOverflow, RefusesBadArgumentsBeforeMovingAnything) {
  const std::vector<std::uint8_t> a(4, 255);
  const std::vector<float> before = {127, 127, 0, 128};
  std::vector<float> b = before;
  const auto call = [&](int m, int n, int k, int lda, int ldb) {
    return [=, &a, &b] { fbgemm::avoidOverflow(m, n, k, a.data(), lda, b.data(), ldb); };
  };
  EXPECT_TRUE(refuses(call(-1, 1, 2, 2, 1), {"m is -1"}));
  EXPECT_TRUE(refuses(call(1, -1, 2, 2, 1), {"n is -1"}));
  EXPECT_TRUE(refuses(call(1, 1, -2, 2, 1), {"k is -2"}));
  EXPECT_TRUE(refuses(call(1, 1, 2, 1, 1), {"lda is 1"}));
  EXPECT_TRUE(refuses(call(1, 2, 2, 2, 1), {"ldb is 1"}));
  EXPECT_TRUE(refuses(call(1, 1, 4, 4, 1), {"B[3][0] is 128"}));
  EXPECT_EQ(b, before);
  b[2] = std::nanf("");
  EXPECT_TRUE(refuses(call(1, 1, 3, 4, 1), {"B[2][0]", "nan"}));
  EXPECT_TRUE(refuses([&] { fbgemm::avoidOverflow(1, 1, 2, nullptr, b.data()); }, {"A is null"}));
  EXPECT_TRUE(
      refuses([&] { fbgemm::avoidOverflow<float>(1, 1, 2, a.data(), nullptr); }, {"B is null"}));
  EXPECT_NO_THROW(fbgemm::avoidOverflow<std::int8_t>(0, 4, 4, nullptr, nullptr));
}

}  // namespace
}  // namespace briskgemm::test
