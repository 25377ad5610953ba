#include <gtest/gtest.h>

#include "fbgemm/FbgemmI64.h"
#include "support/each_target.h"
#include "support/guarded_buffer.h"
#include "support/random.h"
#include "support/refusal.h"
#include "support/short_names.h"

namespace briskgemm::test {
namespace {

using fbgemm::cblas_gemm_i64_i64acc;
using fbgemm::matrix_op_t;

using Int64Product = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(Int64Product);

// Random bits, against a guard page.
struct Int64Matrix {
  Int64Matrix(Random& random, int rows, int columns, bool transposed)
      : trans(transposed ? matrix_op_t::Transpose : kPlain),
        ld((transposed ? rows : columns) + random.pick({0, 3})),
        elements(rows * columns == 0 ? 0 : index(rows - 1, columns - 1) + 1,
                 random.pick({Guard::kBehind, Guard::kBefore})) {
    for (std::int64_t& element : elements) element = static_cast<std::int64_t>(random.bits());
  }

  int index(int i, int j) const { return trans == kPlain ? i * ld + j : j * ld + i; }
  std::uint64_t at(int i, int j) const { return elements[index(i, j)]; }

  matrix_op_t trans;
  int ld;
  GuardedBuffer<std::int64_t> elements;
};

TEST_P(Int64Product, WrapsAsTheNaiveLoopDoes) {
  Random random;
  for (int round = 0; round < 150; ++round) {
    const int m = random.between(0, 10);
    const int n = round % 75;
    const int k = random.one_in(10) ? random.between(250, 2100) : random.between(0, 70);
    const bool accumulate = random.one_in(2);
    const Int64Matrix a(random, m, k, random.one_in(2));
    const Int64Matrix b(random, k, n, random.one_in(2));
    const Int64Matrix c(random, m, n, false);
    std::vector<std::int64_t> expected = c.elements.to_vector();
    for (int i = 0; i < m; ++i) {
      for (int j = 0; j < n; ++j) {
        std::uint64_t sum = accumulate ? c.at(i, j) : 0;
        for (int p = 0; p < k; ++p) sum += a.at(i, p) * b.at(p, j);
        expected[c.index(i, j)] = static_cast<std::int64_t>(sum);
      }
    }
    cblas_gemm_i64_i64acc(a.trans, b.trans, m, n, k, a.elements.data(), a.ld, b.elements.data(),
                          b.ld, accumulate, c.elements.data(), c.ld);
    ASSERT_EQ(c.elements.to_vector(), expected) << m << " x " << n << " x " << k;
  }
}

TEST(Int64ProductArguments, AreChecked) {
  struct Call {
    void operator()() const {
      std::int64_t memory[18] = {};
      cblas_gemm_i64_i64acc(kPlain, transb, m, 2, 3, memory, lda, has_b ? memory + 6 : nullptr, 2,
                            false, memory + c_offset, ldc);
    }

    matrix_op_t transb = kPlain;
    int m = 2;
    int lda = 3;
    bool has_b = true;
    int c_offset = 12;
    int ldc = 2;
  };
  EXPECT_NO_THROW(Call{}());
  EXPECT_TRUE(refuses(Call{.transb = matrix_op_t::Transpose}, {"ldb is 2"}));
  EXPECT_TRUE(refuses(Call{.m = -1}, {"M is -1"}));
  EXPECT_TRUE(refuses(Call{.lda = 2}, {"lda is 2"}));
  EXPECT_TRUE(refuses(Call{.has_b = false}, {"B is null"}));
  EXPECT_TRUE(refuses(Call{.c_offset = 11}, {"C overlaps B"}));
  EXPECT_TRUE(refuses(Call{.ldc = 1}, {"ldc is 1"}));
}

}  // namespace
}  // namespace briskgemm::test
