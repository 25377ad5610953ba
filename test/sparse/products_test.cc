#include <gtest/gtest.h>
#include <climits>
#include <functional>

#include "fbgemm/FbgemmI8Spmdm.h"
#include "sparse/sparse_oracle.h"
#include "support/each_target.h"
#include "support/guarded_buffer.h"
#include "support/refusal.h"

namespace briskgemm::test {
namespace {

using fbgemm::block_type_t;
using fbgemm::CompressedSparseColumn;
using Conv = fbgemm::conv_param_t<2>;
using Bytes = GuardedBuffer<std::uint8_t>;
using Multiply = std::function<void(bool accumulate, std::int32_t* c, int ldc)>;

Guard either_end(Random& random) { return random.pick({Guard::kBehind, Guard::kBefore}); }

block_type_t random_block(Random& random, int rows, int columns) {
  if (random.one_in(2)) return {0, rows, 0, columns};
  const int row = random.between(0, rows - 1);
  const int column = random.between(0, columns - 1);
  return {row, random.between(1, rows - row), column, random.between(1, columns - column)};
}

// Both adding and overwriting, with gaps between C's rows that must keep their contents.
void expect_block(Random& random, const block_type_t& block, const Multiply& product,
                  const std::function<std::int64_t(int, int)>& oracle) {
  const int ldc = block.col_size + random.pick({0, 0, 3});
  const auto before =
      random.values<std::int32_t>((block.row_size - 1) * ldc + block.col_size, -99999, 99999);
  const GuardedBuffer<std::int32_t> added(before, either_end(random));
  const GuardedBuffer<std::int32_t> overwritten(before, either_end(random));
  product(true, added.data(), ldc);
  product(false, overwritten.data(), ldc);
  for (int at = 0; at < static_cast<int>(before.size()); ++at) {
    const bool gap = at % ldc >= block.col_size;
    const std::int64_t sum =
        gap ? 0 : oracle(block.row_start + at / ldc, block.col_start + at % ldc);
    ASSERT_EQ(added[at], before[at] + sum) << "row " << at / ldc << ", column " << at % ldc;
    ASSERT_EQ(overwritten[at], gap ? before[at] : sum) << "row " << at / ldc << ", " << at % ldc;
  }
}

void expect_spmdm(Random& random, const Bytes& a, int lda, const CompressedSparseColumn& b,
                  const block_type_t& block) {
  expect_block(
      random, block,
      [&](bool add, std::int32_t* c, int ldc) { b.SpMDM(block, a.data(), lda, add, c, ldc); },
      [&](int i, int j) { return sparse_dot(&a[std::int64_t{i} * lda], b, j); });
}

void expect_spmdm(Random& random, int m, int n, int k, int entries, bool whole = true) {
  SCOPED_TRACE(testing::Message() << m << " x " << n << " x " << k << ", entries " << entries);
  const int lda = k + random.pick({0, 0, 5});
  const Bytes a(random.values<std::uint8_t>((m - 1) * lda + k), either_end(random));
  const CompressedSparseColumn b = random_sparse(random, k, n, entries);
  expect_spmdm(random, a, lda, b, whole ? block_type_t{0, m, 0, n} : random_block(random, m, n));
}

void expect_conv(Random& random, const Conv& conv, int entries, bool whole = true) {
  SCOPED_TRACE(conv.toString() + ", entries " + std::to_string(entries));
  const Bytes a(random.values<std::uint8_t>(conv.MB * conv.IN_DIM[0] * conv.IN_DIM[1] * conv.IC),
                either_end(random));
  const CompressedSparseColumn b = random_sparse(random, conv, entries);
  const int zero_point = random.between(0, 255);
  const int pixels = conv.MB * conv.OUT_DIM[0] * conv.OUT_DIM[1];
  const block_type_t block =
      whole ? block_type_t{0, pixels, 0, conv.OC} : random_block(random, pixels, conv.OC);
  expect_block(
      random, block,
      [&](bool add, std::int32_t* c, int ldc) {
        b.SparseConv(conv, block, a.data(), zero_point, add, c, ldc);
      },
      [&](int i, int j) { return sparse_dot(conv, a.data(), zero_point, i, b, j); });
}

using SparseProducts = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(SparseProducts);

TEST_P(SparseProducts, SpmdmMatchesTheOracleAtAnyDensity) {
  Random random(1);
  for (int round = 0; round < 300 && !HasFailure(); ++round) {
    const int m = random.between(1, random.pick({4, 40, 150}));
    const int n = random.between(1, random.pick({8, 100}));
    const int k = random.between(1, random.pick({20, 300}));
    expect_spmdm(random, m, n, k, random.between(0, random.pick({3, n, 30 * n})), false);
  }
}

TEST_P(SparseProducts, SpmdmCoversEveryTileTail) {
  Random random(2);
  for (int size = 1; size <= 130 && !HasFailure(); ++size) {
    expect_spmdm(random, size, 33, 40, 500);
    if (size <= 66) expect_spmdm(random, 20, size, 67 - size, 20 * size);
  }
}

TEST_P(SparseProducts, SpmdmTakesTheDeepestMatrixAndManyEntries) {
  Random random(3);
  for (const int m : {1, 19}) expect_spmdm(random, m, 50, 32768, 150000);
}

TEST_P(SparseProducts, SpmdmNeverSaturates) {
  Random random(4);
  constexpr int kLongest = 65792;
  CompressedSparseColumn b(2, 3);
  b.ColPtr() = {0, kLongest - 2, kLongest - 2, 2 * kLongest - 4};
  b.RowIdx() = random.values<std::int16_t>(b.NumOfNonZeros(), 0, 1);
  b.Values().assign(kLongest - 2, -128);
  b.Values().resize(b.NumOfNonZeros(), 127);
  const Bytes a(std::vector<std::uint8_t>(2 * 33, 255));
  for (const int m : {1, 33}) {
    std::vector<std::int32_t> c(3 * m, 1);
    b.SpMDM({0, m, 0, 3}, a.data(), 2, false, c.data(), 3);
    for (int i = 0; i < m; ++i) {
      EXPECT_EQ(c[3 * i], 255 * -128 * (kLongest - 2));
      EXPECT_EQ(c[3 * i + 1], 0);
      EXPECT_EQ(c[3 * i + 2], 255 * 127 * (kLongest - 2));
    }
  }
}

TEST_P(SparseProducts, SpmdmReachesPastFourGibibytes) {
  Random random(5);
  constexpr int kRows = 70, kDepth = 40, kColumns = 20, kLda = 1 << 26, kLdc = 1 << 25;
  const Bytes a(std::size_t{kRows} * kLda);
  const GuardedBuffer<std::int32_t> c(std::size_t{kRows} * kLdc);
  for (std::size_t i = 0; i < kRows; ++i) {
    for (int k = 0; k < kDepth; ++k) a[i * kLda + k] = random.between(0, 255);
  }
  for (const int entries : {2, 400}) {
    const CompressedSparseColumn b = random_sparse(random, kDepth, kColumns, entries);
    for (const int first : {0, kRows - 1}) {
      b.SpMDM({first, kRows - first, 0, kColumns}, a.data(), kLda, false, c.data(), kLdc);
      for (std::size_t i = first; i < kRows; ++i) {
        for (int j = 0; j < kColumns; ++j) {
          ASSERT_EQ(c[(i - first) * kLdc + j], sparse_dot(&a[i * kLda], b, j));
        }
      }
    }
  }
}

TEST_P(SparseProducts, SparseConvMatchesTheOracleOnAnyGeometry) {
  Random random(6);
  for (int round = 0; round < 150 && !HasFailure(); ++round) {
    const Conv conv = random_conv(random);
    expect_conv(random, conv, random.between(0, random.pick({3, conv.OC, 20 * conv.OC})), false);
  }
}

TEST_P(SparseProducts, SparseConvTakesManyEntries) {
  Random random(7);
  expect_conv(random, Conv(1, 64, 40, {4, 5}, 2, {3, 3}, {1, 1}, {1, 1, 1, 1}), 140000);
}

TEST(SparseConv, TakesPatchesDeeperThanAnIndexCanName) {
  Random random(8);
  const Conv conv(1, 32768, 1, {5, 5}, 1, {2, 2}, {1, 1}, {0, 0, 1, 1});
  const Bytes a(random.values<std::uint8_t>(25 * conv.IC));
  CompressedSparseColumn b(4 * conv.IC, 1);
  const int entries = b.ColPtr()[1] = 60000;
  b.KHs() = random.values<std::int16_t>(entries, 0, 1);
  b.KWs() = random.values<std::int16_t>(entries, 0, 1);
  b.ICs() = random.values<std::int16_t>(entries, 0, 32767);
  b.Values() = random.values<std::int8_t>(entries);
  std::vector<std::int32_t> c(25);
  b.SparseConv(conv, {0, 25, 0, 1}, a.data(), 9, false, c.data(), 1);
  for (int i = 0; i < 25; ++i) EXPECT_EQ(c[i], sparse_dot(conv, a.data(), 9, i, b, 0));
}

TEST(CompressedSparseColumn, DescribesItself) {
  CompressedSparseColumn b(100, 4);
  EXPECT_EQ(b.NumOfRows(), 100U);
  EXPECT_EQ(b.NumOfCols(), 4U);
  EXPECT_EQ(b.ColPtr(), std::vector<std::int32_t>(5));
  b.ColPtr()[4] = 29;
  EXPECT_TRUE(b.IsHyperSparse());
  b.ColPtr()[4] = 30;
  EXPECT_FALSE(b.IsHyperSparse());
  EXPECT_EQ(b.NumOfNonZeros(), 30);
  EXPECT_EQ(b.Density(), 0.075);
  EXPECT_EQ(CompressedSparseColumn(0, 4).Density(), 0);
}

TEST(CompressedSparseColumn, TakesEmptySizes) {
  const CompressedSparseColumn shallow(0, 2);
  shallow.SpMDM({0, 0, 0, 2}, nullptr, 0, false, nullptr, 2);
  shallow.SpMDM({0, 3, 2, 0}, nullptr, 0, false, nullptr, 0);
  std::vector<std::int32_t> c(4, 7);
  shallow.SpMDM({0, 2, 0, 2}, nullptr, 0, true, c.data(), 2);
  EXPECT_EQ(c, std::vector<std::int32_t>(4, 7));
  shallow.SpMDM({0, 2, 0, 2}, nullptr, 0, false, c.data(), 2);
  EXPECT_EQ(c, std::vector<std::int32_t>(4, 0));
  shallow.SparseConv(Conv(0, 3, 2, {4, 4}, 1, {1, 1}, {1, 1}, {}), {0, 0, 0, 2}, nullptr, 0, false,
                     nullptr, 2);
}

// A sound call that each test spoils in one way. C is read-only, so a write would crash.
struct Call {
  CompressedSparseColumn b{4, 3};
  block_type_t block{0, 9, 0, 3};
  Conv conv{1, 4, 3, {4, 5}, 1, {2, 3}, {1, 1}, {}};
  std::vector<std::uint8_t> image = std::vector<std::uint8_t>(80);
  const std::uint8_t* a = image.data();
  GuardedBuffer<std::int32_t> sums{27};
  std::int32_t* c = sums.data();
  int lda = 4;
  int ldc = 3;
  int zero_point = 0;

  Call() {
    b.ColPtr() = {0, 2, 2, 3};
    b.Values() = {1, 2, 3};
    b.RowIdx() = b.ICs() = {0, 3, 1};
    b.KHs() = {0, 1, 1};
    b.KWs() = {2, 0, 1};
  }
  void spmdm() const { b.SpMDM(block, a, lda, false, c, ldc); }
  void sparse_conv() const { b.SparseConv(conv, block, a, zero_point, false, c, ldc); }
};

using Spoil = std::function<void(Call&)>;
using Words = std::initializer_list<std::string_view>;

testing::AssertionResult is_refused(void (Call::*product)() const, const Spoil& spoil,
                                    Words words) {
  Call call;
  (call.*product)();
  spoil(call);
  call.sums.make_read_only();
  return refuses([&] { (call.*product)(); }, words);
}

TEST_P(SparseProducts, BothRefuseMalformedColumnsAndBlocks) {
  for (const auto product : {&Call::spmdm, &Call::sparse_conv}) {
    const auto expect = [&](const Spoil& spoil, Words words) {
      EXPECT_TRUE(is_refused(product, spoil, words));
    };
    expect([](Call& c) { c.b.ColPtr()[2] = 1; }, {"ascend", "ColPtr()[2] is 1 after 2"});
    expect([](Call& c) { c.b.ColPtr()[3] = 0; }, {"ascend", "ColPtr()[3]"});
    expect([](Call& c) { c.b.ColPtr()[0] = -1; }, {"ColPtr()[0]", "-1"});
    expect([](Call& c) { c.b.ColPtr() = {INT_MAX, INT_MIN, INT_MIN, INT_MIN}; }, {"ascend"});
    expect([](Call& c) { c.b.ColPtr()[3] = 4; }, {"4 entries", "Values()", "3"});
    expect([](Call& c) { c.b.ColPtr()[3] = 65795; }, {"column 2", "65793", "overflow"});
    expect([](Call& c) { c.b.ColPtr().clear(); }, {});
    expect([](Call& c) { c.block.row_start = -1; }, {"row_start", "-1"});
    expect([](Call& c) { c.block.row_size = -2; }, {"row_size", "-2"});
    expect([](Call& c) { c.block = {1, INT_MAX, 0, 3}; }, {"row_size"});
    expect([](Call& c) { c.block.col_start = -1; }, {"col_start", "-1"});
    expect([](Call& c) { c.block.col_start = 1; }, {"col_size", "3"});
    expect([](Call& c) { c.ldc = 2; }, {"ldc", "2"});
    expect([](Call& c) { c.a = nullptr; }, {"A is null"});
    expect([](Call& c) { c.c = nullptr; }, {"C is null"});
  }
}

TEST_P(SparseProducts, SpmdmRefusesBadRows) {
  const auto expect = [](const Spoil& spoil, Words words) {
    EXPECT_TRUE(is_refused(&Call::spmdm, spoil, words));
  };
  expect([](Call& c) { c.b.RowIdx()[2] = 4; }, {"RowIdx()[2] is 4"});
  expect([](Call& c) { c.b.RowIdx()[1] = -1; }, {"RowIdx()[1] is -1"});
  expect([](Call& c) { c.b.RowIdx().pop_back(); }, {"RowIdx() has only 2"});
  expect([](Call& c) { c.b = CompressedSparseColumn(32769, 3); }, {"32769", "32768"});
  expect([](Call& c) { c.lda = 3; }, {"lda", "3"});
  EXPECT_TRUE(refuses([] { return CompressedSparseColumn(-1, 1); }, {"num_of_rows", "-1"}));
  EXPECT_TRUE(refuses([] { return CompressedSparseColumn(1, -1); }, {"num_of_cols", "-1"}));
}

TEST_P(SparseProducts, ABadRowIsFoundAnywhere) {
  Random random(9);
  CompressedSparseColumn b = random_sparse(random, 10, 70, 150);
  const std::vector<std::uint8_t> a(10);
  std::vector<std::int32_t> c(70);
  const auto call = [&] { b.SpMDM({0, 1, 0, 70}, a.data(), 10, false, c.data(), 70); };
  for (std::int16_t& row : b.RowIdx()) {
    const std::int16_t sound = std::exchange(row, random.pick<std::int16_t>({-1, 10}));
    ASSERT_TRUE(refuses(call, {"RowIdx()"}));
    row = sound;
  }
  for (std::int32_t& start : b.ColPtr()) {
    const std::int32_t sound = std::exchange(start, random.pick({-1, 151}));
    ASSERT_TRUE(refuses(call, {"ColPtr()"}));
    start = sound;
  }
}

TEST_P(SparseProducts, SparseConvRefusesBadTapsAndGeometry) {
  const auto expect = [](const Spoil& spoil, Words words) {
    EXPECT_TRUE(is_refused(&Call::sparse_conv, spoil, words));
  };
  expect([](Call& c) { c.b.KHs()[0] = 2; }, {"KHs()[0] is 2"});
  expect([](Call& c) { c.b.KWs()[1] = 3; }, {"KWs()[1] is 3"});
  expect([](Call& c) { c.b.ICs()[2] = -5; }, {"ICs()[2] is -5"});
  expect([](Call& c) { c.b.KWs().clear(); }, {"KWs() has only 0"});
  expect([](Call& c) { c.block.row_size = 10; }, {"row_size", "10"});
  expect([](Call& c) { c.zero_point = 256; }, {"A_zero_point", "256"});
  expect([](Call& c) { c.conv.transposed = true; }, {"transposed"});
  expect([](Call& c) { c.conv.IC = 32769; }, {"IC", "32769"});
  expect([](Call& c) { c.conv.OC = 4; }, {"3 columns", "OC = 4"});
  expect([](Call& c) { c.conv.stride[0] = 0; }, {"stride", "0"});
  expect([](Call& c) { c.conv.K[0] = 5; }, {"kernel", "5"});
}

}  // namespace
}  // namespace briskgemm::test
