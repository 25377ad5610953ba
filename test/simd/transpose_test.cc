#include "fbgemm/Transpose.h"

#include <cstdint>
#include <vector>

#include "support/each_target.h"
#include "support/guarded_buffer.h"
#include "support/random.h"
#include "support/refusal.h"

namespace briskgemm::test {
namespace {

using fbgemm::transpose_simd;

using Transposing = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(Transposing);

// Both ends of both matrices touch a guard page in turn, and the gaps between rows must survive.
template <class T>
void check_shapes() {
  constexpr int kRoom = 210 * 210;
  Random random;
  const GuardedBuffer<T> source(random.values<T>(kRoom), Guard::kBehind);
  const GuardedBuffer<T> front(source.to_vector(), Guard::kBefore);
  const GuardedBuffer<T> results[] = {GuardedBuffer<T>(kRoom),
                                      GuardedBuffer<T>(kRoom, Guard::kBefore)};
  const std::vector<int> sizes = {1,  2,  3,  4,  5,  7,  8,  9,   15, 16,
                                  17, 31, 32, 33, 63, 64, 65, 129, 200};
  for (const int rows : sizes) {
    for (const int columns : sizes) {
      for (const bool behind : {true, false}) {
        const int ld_src = columns + random.pick({0, 0, 3});
        const int ld_dst = rows + random.pick({0, 0, 5});
        const int src_size = (rows - 1) * ld_src + columns;
        const int dst_size = (columns - 1) * ld_dst + rows;
        const T* src = behind ? source.end() - src_size : front.data();
        T* dst = behind ? results[0].end() - dst_size : results[1].data();
        std::vector<T> expected(dst, dst + dst_size);
        for (int i = 0; i < rows; ++i) {
          for (int j = 0; j < columns; ++j) expected[j * ld_dst + i] = src[i * ld_src + j];
        }
        transpose_simd(rows, columns, src, ld_src, dst, ld_dst);
        ASSERT_TRUE(std::equal(expected.begin(), expected.end(), dst)) << rows << " x " << columns;
      }
    }
  }
}

TEST_P(Transposing, Bytes) { check_shapes<std::uint8_t>(); }
TEST_P(Transposing, Words) { check_shapes<std::uint16_t>(); }
TEST_P(Transposing, Dwords) { check_shapes<std::int32_t>(); }

// Large enough to be written around the caches, with last bands of different heights.
template <class T>
void check_large(std::int64_t rows) {
  const std::int64_t columns = (16 << 20) / sizeof(T) / rows + 1, ld_dst = rows + 2;
  const auto value = [](std::int64_t i, std::int64_t j) {
    return static_cast<T>(i * 7919 + j * 31);
  };
  const GuardedBuffer<T> src(rows * columns), dst(columns * ld_dst - 2);
  for (std::int64_t i = 0; i < rows; ++i) {
    for (std::int64_t j = 0; j < columns; ++j) src[i * columns + j] = value(i, j);
  }
  transpose_simd(rows, columns, src.data(), columns, dst.data(), ld_dst);
  std::int64_t wrong = 0;
  for (std::int64_t j = 0; j < columns; ++j) {
    for (std::int64_t i = 0; i < rows; ++i) wrong += dst[j * ld_dst + i] != value(i, j);
    if (j > 0) wrong += dst[j * ld_dst - 1] != 0 || dst[j * ld_dst - 2] != 0;
  }
  EXPECT_EQ(wrong, 0) << rows << " rows";
}

TEST_P(Transposing, LargerThanTheCaches) {
  check_large<std::uint8_t>(577);
  check_large<std::uint16_t>(515);
  for (const int rows : {257, 528, 529, 1023}) check_large<std::uint32_t>(rows);
}

TEST_P(Transposing, ReachesPastFourGibibytes) {
  constexpr std::int64_t kSide = 17, kStride = 70'000'000;
  const GuardedBuffer<float> src(kSide * kStride), dst(kSide * kStride);
  for (int i = 0; i < kSide * kSide; ++i) src[i / kSide * kStride + i % kSide] = i;
  transpose_simd(kSide, kSide, src.data(), kStride, dst.data(), kStride);
  for (int i = 0; i < kSide * kSide; ++i) ASSERT_EQ(dst[i % kSide * kStride + i / kSide], i);
}

TEST(Transpose, DoesNothingWhenEmpty) {
  EXPECT_NO_THROW(transpose_simd<float>(0, 5, nullptr, 5, nullptr, 0));
  EXPECT_NO_THROW(transpose_simd<float>(5, 0, nullptr, 0, nullptr, 5));
}

// Two blocks of one 12 x 12 matrix, at random places.
TEST(Transpose, RefusesExactlyTheMatricesThatShareAnElement) {
  constexpr int kSide = 12;
  Random random;
  for (int round = 0; round < 2000; ++round) {
    const int rows = random.between(2, 6);
    const int columns = random.between(1, 6);
    const int from = random.between(0, 6) * kSide + random.between(0, 6);
    const int to = random.between(0, 6) * kSide + random.between(0, 6);
    std::vector<float> matrix = random.values<float>(kSide * kSide, 0, 1);
    const std::vector<float> before = matrix;
    std::vector<float> expected = matrix;
    bool shared = false;
    for (int i = 0; i < rows; ++i) {
      for (int j = 0; j < columns; ++j) {
        const int at = to + j * kSide + i;
        expected[at] = before[from + i * kSide + j];
        const int row = at / kSide - from / kSide;
        const int column = at % kSide - from % kSide;
        shared = shared || (row >= 0 && row < rows && column >= 0 && column < columns);
      }
    }
    const auto call = [&] {
      transpose_simd(rows, columns, &matrix[from], kSide, &matrix[to], kSide);
    };
    ASSERT_EQ(static_cast<bool>(refuses(call, {"overlaps"})), shared) << round;
    ASSERT_EQ(matrix, shared ? before : expected) << round;
  }
}

TEST(Transpose, RefusesBadArguments) {
  float a[6] = {}, b[6] = {};
  EXPECT_TRUE(refuses([&] { transpose_simd(-2, 3, a, 3, b, 2); }, {"M", "-2"}));
  EXPECT_TRUE(refuses([&] { transpose_simd(2, -3, a, 3, b, 2); }, {"N", "-3"}));
  EXPECT_TRUE(refuses([&] { transpose_simd(2, 3, a, 2, b, 2); }, {"ld_src", "2"}));
  EXPECT_TRUE(refuses([&] { transpose_simd(2, 3, a, 3, b, 1); }, {"ld_dst", "1"}));
  EXPECT_TRUE(refuses([&] { transpose_simd<float>(2, 3, nullptr, 3, b, 2); }, {"src", "null"}));
  EXPECT_TRUE(refuses([&] { transpose_simd<float>(2, 3, a, 3, nullptr, 2); }, {"dst", "null"}));
  EXPECT_TRUE(refuses([&] { transpose_simd(2, 3, a, 3, a, 2); }, {"overlap"}));
}

}  // namespace
}  // namespace briskgemm::test
