// CSRMatrix, BCSRMatrix and the products with them.
#include <gtest/gtest.h>
#include <numeric>

#include "sparse/row_channels.h"
#include "support/each_target.h"
#include "support/refusal.h"
#include "support/threads.h"

namespace briskgemm::test {
namespace {

using fbgemm::fbgemmDenseToBCSR;
using fbgemm::fbgemmDenseToCSR;
using Blocks = std::unique_ptr<fbgemm::BCSRMatrix<>>;

using SparseWeights = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(SparseWeights);

TEST(SparseLayouts, AreTheDocumentedOnes) {
  const float floats[] = {0, 1e-42F, -0.0F, 9, 0, 0, 0, 9, 3, 0, -4};
  const auto csr = fbgemmDenseToCSR(3, 3, floats, 4);
  EXPECT_EQ(csr->rowPtr, (std::vector{0, 1, 1, 3}));
  EXPECT_EQ(csr->colIdx, (std::vector{1, 0, 2}));
  EXPECT_EQ(csr->values, (std::vector<float>{1e-42F, 3, -4}));

  constexpr int kColumns = 4006;
  std::vector<std::int8_t> bytes(2 * kColumns);
  bytes[9] = 1;
  bytes[4005] = 2;
  bytes[kColumns + 3999] = 3;
  bytes[kColumns + 4000] = -5;
  const Blocks blocks = fbgemmDenseToBCSR(2, kColumns, bytes.data());
  EXPECT_EQ(blocks->rowBPtr, (std::vector{0, 1, 2, 3, 4}));
  EXPECT_EQ(blocks->colBIdx, (std::vector{2, 999, 1, 0}));
  EXPECT_EQ(blocks->values,
            (std::vector<std::int8_t>{0, 1, 0, 0, 0, 0, 0, 3, 0, 2, 0, 0, -5, 0, 0, 0}));
  EXPECT_EQ(blocks->row_offsets, (std::vector{3, -2}));
}

TEST(SparseLayouts, UnpackRestoresTheSourceAndLeavesItsGaps) {
  Random random;
  for (int round = 0; round < 150; ++round) {
    const int rows = random.between(0, 6);
    const int columns = random.pick({random.between(0, 40), random.between(3995, 4005), 8001});
    const int ld = columns + random.pick({0, 3});
    const GuardedBuffer source(thinned(random,
                                       random.values<std::int8_t>(matrix_span(rows, columns, ld)),
                                       random.pick({1, 5, 50})));
    const Blocks blocks = fbgemmDenseToBCSR(rows, columns, source.data(), ld);
    blocks->pack(source.data(), ld);  // This replaces the arrays.
    const GuardedBuffer<std::int8_t> unpacked(source.size());
    unpacked.fill(1);
    blocks->unpack(unpacked.data(), ld);
    for (int i = 0; i < static_cast<int>(source.size()); ++i) {
      ASSERT_EQ(unpacked[i], i % ld < columns ? source[i] : 1) << rows << " x " << columns;
    }
  }
}

TEST_P(SparseWeights, TheFloatProductIsOneChainOfFusedMultiplyAdds) {
  Random random;
  for (int n = 1; n < 300; n += n < 140 ? 1 : 13) {
    const int m = random.pick({random.between(1, 7), 15});
    const int k = random.between(0, n <= 20 ? 150 : 30);
    const int ldb = n + random.pick({0, 3});
    const int ldc = n + random.pick({0, 5});
    const bool accumulate = random.one_in(2);
    const Guard guard = random.pick({Guard::kBehind, Guard::kBefore});
    const auto dense =
        thinned(random, random.values<float>(m * k, -1, 1), random.pick({1, 1, 2, 20}));
    const auto a = fbgemmDenseToCSR(m, k, dense.data());
    const GuardedBuffer b(random.values<float>(matrix_span(k, n, ldb), -1, 1), guard);
    const GuardedBuffer c(random.values<float>(matrix_span(m, n, ldc), -1, 1), guard);
    std::vector<float> expected = c.to_vector();
    for (int i = 0; i < m; ++i) {
      for (int j = 0; j < n; ++j) {
        float& sum = expected[i * ldc + j];
        if (!accumulate) {
          sum = 0;
          c[i * ldc + j] = NAN;
        }
        for (int p = 0; p < k; ++p) sum = std::fma(dense[i * k + p], b[p * ldb + j], sum);
      }
    }
    fbgemm::SparseDenseMM(
        m, n, GuardedBuffer(a->rowPtr, guard).data(), GuardedBuffer(a->colIdx, guard).data(),
        GuardedBuffer(a->values, guard).data(), b.data(), ldb, c.data(), ldc, accumulate);
    ASSERT_EQ(c.to_vector(), expected) << m << " x " << n << " x " << k;
  }
}

struct Shape {
  int m;
  int n;
  int k;
};

// A random int8 product over the whole range of both types, and its expected result.
class Product {
 public:
  static constexpr std::uint8_t kUntouched = 77;

  Product(Random& random, Shape shape)
      : shape_(shape),
        ldb_(shape.n + random.pick({0, 3})),
        ldc_(shape.n + random.pick({0, 5})),
        accumulate_(random.one_in(3)),
        relu_(random.one_in(2)),
        guard_(random.pick({Guard::kBehind, Guard::kBefore})),
        b_(random.values<std::uint8_t>(matrix_span(shape.k, shape.n, ldb_)), guard_),
        sums_(random.values<std::int32_t>(matrix_span(shape.m, shape.n, ldc_), -999, 999), guard_),
        bytes_(std::vector(sums_.size(), kUntouched), guard_),
        parameters_(random, shape.m, shape.n, random.one_in(2), 1e5F),
        expected_sums_(sums_.to_vector()),
        expected_bytes_(bytes_.to_vector()) {
    const auto dense =
        thinned(random, random.values<std::int8_t>(shape.m * shape.k), random.pick({1, 8, 60}));
    a_ = fbgemmDenseToBCSR(shape.m, shape.k, dense.data());
    std::copy(a_->row_offsets.begin(), a_->row_offsets.end(), parameters_.row_sums.begin());
    for (int i = 0; i < shape.m; ++i) {
      for (int j = 0; j < shape.n; ++j) {
        std::int32_t& sum = expected_sums_[i * ldc_ + j];
        if (!accumulate_) sum = 0;
        for (int k = 0; k < shape.k; ++k) sum += dense[i * shape.k + k] * b_[k * ldb_ + j];
        expected_bytes_[i * ldc_ + j] = parameters_.expected_byte(sum, i, j, relu_);
      }
    }
  }

  void run(int id, int ids) const {
    auto* multiply = fbgemm::fbgemmSparseDenseInt8MM<false, kTensor>;
    if (relu_) multiply = fbgemm::fbgemmSparseDenseInt8MM<true, kTensor>;
    if (parameters_.per_row) multiply = fbgemm::fbgemmSparseDenseInt8MM<false, kPerRow>;
    if (parameters_.per_row && relu_) multiply = fbgemm::fbgemmSparseDenseInt8MM<true, kPerRow>;
    multiply(shape_.n, a_, b_.data(), ldb_, sums_.data(), bytes_.data(), ldc_, parameters_.params,
             accumulate_, id, ids);
  }

  testing::AssertionResult is_right() const {
    const bool right = sums_.to_vector() == expected_sums_ && bytes_.to_vector() == expected_bytes_;
    return testing::AssertionResult(right) << shape_.m << " x " << shape_.n << " x " << shape_.k;
  }

 private:
  Shape shape_;
  int ldb_;
  int ldc_;
  bool accumulate_;
  bool relu_;
  Guard guard_;
  Blocks a_;
  GuardedBuffer<std::uint8_t> b_;
  GuardedBuffer<std::int32_t> sums_;
  GuardedBuffer<std::uint8_t> bytes_;
  RowParameters parameters_;
  std::vector<std::int32_t> expected_sums_;
  std::vector<std::uint8_t> expected_bytes_;
};

TEST_P(SparseWeights, TheInt8ProductIsExactForEveryTail) {
  Random random;
  for (int round = 0; round < 200; ++round) {
    Shape shape{.m = random.between(0, 20), .n = round, .k = random.between(0, 50)};
    if (round > 135) shape.n = random.pick({1, 1, 2, 3, 17, 65});
    if (round > 180) shape = {.m = 3, .n = shape.n, .k = random.pick({3999, 4000, 4001, 8006})};
    const Product product(random, shape);
    product.run(0, 1);
    ASSERT_TRUE(product.is_right());
  }
}

TEST_P(SparseWeights, ThreadIdsCoverTheProductOnce) {
  Random random;
  for (int round = 0; round < 40; ++round) {
    const Product product(random, {.m = random.pick({1, 3, 30}),
                                   .n = random.pick({1, 20, 128, 192, 1100}),
                                   .k = round == 0 ? 4100 : random.between(0, 30)});
    const int ids = random.between(2, 7);
    const auto run_ids = round % 8 == 0 ? run_at_once : run_in_turn;
    run_ids(ids, [&](int id) { product.run(id, ids); });
    ASSERT_TRUE(product.is_right()) << " with " << ids << " ids";
  }
}

// A product of ones, or of what a test puts in their place.
struct Ones {
  explicit Ones(Shape size)
      : shape(size),
        a(fbgemmDenseToBCSR(shape.m, shape.k,
                            std::vector<std::int8_t>(shape.m * shape.k, 1).data())),
        b(shape.k * shape.n, 1),
        sums(shape.m * shape.n),
        bytes(sums.size()) {}

  void run(int id = 0, int ids = 1) const {
    const float scale = 0x1p-25F;
    const fbgemm::trRequantizationParams_t params{.act_zero_point = act_zero_point,
                                                  .weight_zero_points = &weight_zero_point,
                                                  .C_zero_point = 128,
                                                  .C_scale = 1,
                                                  .weight_row_offsets = a->row_offsets.data(),
                                                  .act_col_offsets = nullptr,
                                                  .bias = nullptr,
                                                  .act_times_w_scale = &scale};
    fbgemm::fbgemmSparseDenseInt8MM<false, kTensor>(shape.n, a, b.data(), ldb, sums.data(),
                                                    bytes.data(), ldc, params, accumulate, id, ids);
  }

  Shape shape;
  Blocks a;
  std::vector<std::uint8_t> b;
  GuardedBuffer<std::int32_t> sums;
  GuardedBuffer<std::uint8_t> bytes;
  int ldb = shape.n;
  int ldc = shape.n;
  std::int32_t act_zero_point = 0;
  std::int32_t weight_zero_point = 0;
  bool accumulate = false;
};

TEST(SparseInt8Product, GivesEachIdAFairShareOfTheBlocks) {
  for (const int columns : {1, 100, 256}) {
    // Each row has more blocks than the one before.
    Ones product({.m = 200, .n = columns, .k = 1600});
    std::vector<std::int8_t> triangle(200 * 1600);
    for (int i = 0; i < 200; ++i) std::fill_n(&triangle[i * 1600], 8 * i + 8, 1);
    product.a->pack(triangle.data());
    for (int id = 0; id < 4; ++id) {
      product.sums.fill(0);
      product.run(id, 4);
      const double work = std::accumulate(product.sums.begin(), product.sums.end(), 0.0);
      EXPECT_NEAR(work / (8.0 * 200 * 201 / 2 * columns), 0.25, 0.02) << id << ", " << columns;
    }
  }
}

TEST_P(SparseWeights, TheLargestSumsAreExactAndLargerOnesAreRefused) {
  Ones product({.m = 1, .n = 3, .k = 65792});
  product.a->pack(std::vector<std::int8_t>(65792, -128).data());
  product.b.assign(product.b.size(), 255);
  product.run();
  EXPECT_EQ(product.sums[2], 65792 * 255 * -128);
  EXPECT_EQ(product.bytes[2], 128 - 64);
  product.accumulate = true;
  EXPECT_TRUE(refuses([&] { product.run(); }, {"C_i32", "overflow"}));

  product.accumulate = false;
  product.b.assign(product.b.size(), 0);
  product.act_zero_point = 255;
  product.run();
  EXPECT_EQ(product.bytes[2], 128 + 64);
  EXPECT_TRUE(refuses([] { Ones({.m = 1, .n = 1, .k = 65793}).run(); }, {"16449 blocks"}));
}

TEST(SparseInt8Product, RefusesBeforeAnythingIsWritten) {
  const auto after = [](const std::function<void(Ones&)>& change) {
    return [=] {
      Ones product({.m = 2, .n = 3, .k = 5});
      product.sums.make_read_only();
      product.bytes.make_read_only();
      change(product);
      product.run();
    };
  };
  EXPECT_TRUE(refuses(after([](Ones& p) { p.shape.n = -1; }), {"N is -1"}));
  EXPECT_TRUE(refuses(after([](Ones& p) { p.ldb = 2; }), {"ldb is 2"}));
  EXPECT_TRUE(refuses(after([](Ones& p) { p.ldc = 2; }), {"ldc is 2"}));
  EXPECT_TRUE(refuses(after([](Ones& p) { p.weight_zero_point = 4; }), {"zero_points[0] is 4"}));
  EXPECT_TRUE(refuses(after([](Ones& p) { p.a->rowBPtr[0] = -1; }), {"negative"}));
  EXPECT_TRUE(refuses(after([](Ones& p) { p.a->rowBPtr[1] = 5; }), {"rowBPtr[2] is 4 after 5"}));
  EXPECT_TRUE(refuses(after([](Ones& p) { p.a->rowBPtr[2] = 5; }), {"colBIdx is 4"}));
  EXPECT_TRUE(refuses(after([](Ones& p) { p.a->values.pop_back(); }), {"values is 15"}));
  EXPECT_TRUE(refuses(after([](Ones& p) { p.a->colBIdx[3] = 2; }), {"colBIdx[3] is 2"}));
  EXPECT_TRUE(refuses(after([](Ones& p) { p.a->colBIdx[0] = -1; }), {"colBIdx[0] is -1"}));
  EXPECT_TRUE(refuses(after([](Ones& p) { p.a->C = 4001; }), {"rowBPtr has 3", "needs 5"}));
  EXPECT_TRUE(
      refuses(after([](Ones& p) { const auto moved_to = std::move(*p.a); }), {"rowBPtr has 0"}));
  EXPECT_TRUE(refuses([] { Ones({.m = 1, .n = 1, .k = 1}).run(2, 2); }, {"thread_id is 2"}));
}

TEST(SparseLayouts, RefuseBadArguments) {
  std::int8_t bytes[8] = {1};
  EXPECT_TRUE(refuses([&] { fbgemmDenseToCSR(-1, 2, bytes); }, {"R is -1"}));
  EXPECT_TRUE(refuses([&] { fbgemmDenseToCSR(2, 4, bytes, 3); }, {"ld is 3"}));
  EXPECT_TRUE(refuses([&] { fbgemmDenseToCSR<float>(2, 4, nullptr); }, {"inp is null"}));
  EXPECT_TRUE(refuses([&] { fbgemmDenseToBCSR(2, -4, bytes); }, {"Cols is -4"}));
  EXPECT_TRUE(refuses([&] { fbgemmDenseToBCSR(2, 4, bytes, -1); }, {"ld is -1"}));
  EXPECT_TRUE(refuses([&] { fbgemm::BCSRMatrix<>(2, 4).unpack(bytes); }, {"rowBPtr has 0"}));
  const Blocks blocks = fbgemmDenseToBCSR(2, 4, bytes);
  blocks->colBIdx[0] = 1;
  EXPECT_TRUE(refuses([&] { blocks->unpack(bytes); }, {"colBIdx[0] is 1"}));
  EXPECT_EQ(bytes[0], 1);
}

TEST(SparseFloatProduct, RefusesBadArguments) {
  const float values[] = {1, 1};
  float memory[8] = {};
  const auto call = [&](const std::vector<int>& starts, const std::vector<int>& indices, int ldb,
                        float* c) {
    return [=, &values, &memory] {
      fbgemm::SparseDenseMM(2, 2, starts.data(), indices.data(), values, memory, ldb, c, 2);
    };
  };
  EXPECT_NO_THROW(call({0, 1, 2}, {0, 1}, 2, memory + 4)());
  EXPECT_TRUE(refuses(call({0, 2, 1}, {0, 1}, 2, memory + 4), {"row_ptr[2] is 1 after 2"}));
  EXPECT_TRUE(refuses(call({0, 1, 2}, {0, -1}, 2, memory + 4), {"col_idx[1] is -1"}));
  EXPECT_TRUE(refuses(call({0, 1, 2}, {0, 1}, 1, memory + 4), {"ldb is 1"}));
  EXPECT_TRUE(refuses(call({0, 1, 2}, {0, 1}, 2, memory + 3), {"overlaps"}));
  EXPECT_TRUE(refuses(call({0, 1, 2}, {0, 1}, 2, nullptr), {"C is null"}));
}

}  // namespace
}  // namespace briskgemm::test
