#include "briskgemm/matmul.h"

#include <bit>
#include <cmath>

#include "base/numbers.h"
#include "briskgemm/detail/half.h"
#include "support/each_target.h"
#include "support/guarded_buffer.h"
#include "support/random.h"
#include "support/refusal.h"

namespace briskgemm::test {
namespace {

using Matmul = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(Matmul);

enum class Type : u8 { kFloat32, kFloat16, kBfloat16 };

struct Case {
  int m;
  int n;
  int k;
  Type b_type = Type::kFloat32;
  bool transpose_a = false;
  bool transpose_b = false;
  MatmulOptions options = {};
  int batch = 1;
  int b_batch = 1;
  int threads = 1;
};

// A batch of matrices with NaN in its gaps, against a guard page.
struct Operand {
  Operand(int rows, int columns, int count, bool transposed, Random& random)
      : view(nullptr, transposed ? columns : rows, transposed ? rows : columns) {
    view.stride += random.pick({0, 0, 1, 19});
    view = view.batch(count, view.rows * view.stride + random.pick({0, 5}));
    if (transposed) view = view.transposed();
    const bool empty = rows == 0 || columns == 0;
    memory = GuardedBuffer<float>(empty ? 0 : index(count - 1, rows - 1, columns - 1) + 1,
                                  random.pick({Guard::kBehind, Guard::kBefore}));
    memory.fill(NAN);
    view.data = memory.data();
    for (int matrix = 0; matrix < count; ++matrix) {
      for (int i = 0; i < rows; ++i) {
        for (int j = 0; j < columns; ++j) memory[index(matrix, i, j)] = random.real(-2, 2);
      }
    }
  }

  i64 index(int matrix, int row, int column) const {
    if (view.is_transposed) std::swap(row, column);
    return matrix * view.batch_stride + row * view.stride + column;
  }

  // Rounds the values to `type`, and returns their bits.
  GuardedBuffer<u16> narrow(Type type) const {
    GuardedBuffer<u16> bits(memory.size());
    for (std::size_t i = 0; type != Type::kFloat32 && i < memory.size(); ++i) {
      const bool half = type == Type::kFloat16;
      bits[i] = half ? detail::to_half(memory[i], true) : detail::to_bfloat16(memory[i], true);
      memory[i] = half ? detail::from_half(bits[i]) : detail::from_bfloat16(bits[i]);
    }
    return bits;
  }

  Matrix<float> view;
  GuardedBuffer<float> memory;
};

// Each result is one chain of fused multiply-adds.
std::vector<float> expected(const Case& test, const Operand& a, const Operand& b,
                            const Operand& c) {
  std::vector<float> results = c.memory.to_vector();
  for (int matrix = 0; matrix < test.batch; ++matrix) {
    const int b_matrix = matrix / (test.batch / test.b_batch);
    for (int i = 0; i < test.m; ++i) {
      for (int j = 0; j < test.n; ++j) {
        float sum = 0;
        for (int p = 0; p < test.k; ++p) {
          sum = std::fma(a.memory[a.index(matrix, i, p)], b.memory[b.index(b_matrix, p, j)], sum);
        }
        sum *= test.options.alpha;
        float& result = results[c.index(matrix, i, j)];
        result = test.options.beta == 0 ? sum : std::fma(result, test.options.beta, sum);
      }
    }
  }
  return results;
}

testing::AssertionResult is_right(const Case& test, Random& random) {
  const Operand a(test.m, test.k, test.batch, test.transpose_a, random);
  const Operand b(test.k, test.n, test.b_batch, test.transpose_b, random);
  const Operand c(test.m, test.n, test.batch, false, random);
  if (test.options.beta == 0) c.memory.fill(NAN);
  const GuardedBuffer<u16> bits = b.narrow(test.b_type);
  Matrix<const u16> narrow =
      Matrix<const u16>(bits.data(), b.view.rows, b.view.columns, b.view.stride)
          .batch(b.view.count, b.view.batch_stride);
  if (test.transpose_b) narrow = narrow.transposed();

  const std::vector<float> wanted = expected(test, a, b, c);
  for (int id = 0; id < test.threads; ++id) {
    const auto run = [&](const auto& weights) {
      matmul(a.view, weights, c.view, test.options, id, test.threads);
    };
    if (test.b_type == Type::kFloat32) run(b.view);
    if (test.b_type == Type::kFloat16) run(Float16Matrix{narrow});
    if (test.b_type == Type::kBfloat16) run(Bfloat16Matrix{narrow});
  }
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (std::bit_cast<u32>(c.memory[i]) == std::bit_cast<u32>(wanted[i])) continue;
    return testing::AssertionFailure()
           << "element " << i << " is " << c.memory[i] << ", not " << wanted[i] << ", in " << test.m
           << " x " << test.n << " x " << test.k << " of type " << static_cast<int>(test.b_type)
           << ", transposed " << test.transpose_a << " " << test.transpose_b;
  }
  return testing::AssertionSuccess();
}

Case with_random_options(Case test, Random& random) {
  test.b_type = random.pick({Type::kFloat32, Type::kFloat16, Type::kBfloat16});
  test.transpose_a = random.one_in(3);
  test.transpose_b = random.one_in(2);
  test.options = {.alpha = random.pick({1.0F, 0.37F}), .beta = random.pick({0.0F, 1.0F, -0.3F})};
  test.threads = random.pick({1, 1, 2, 3, 6});
  return test;
}

TEST_P(Matmul, SmallShapes) {
  Random random;
  for (int trial = 0; trial < 400; ++trial) {
    const Case test{
        .m = random.between(0, 20), .n = random.between(0, 150), .k = random.between(0, 70)};
    ASSERT_TRUE(is_right(with_random_options(test, random), random));
  }
}

TEST_P(Matmul, ShapesOfManyBlocks) {
  Random random;
  for (const Case& test : {Case{.m = 1, .n = 4200, .k = 64}, Case{.m = 3, .n = 64, .k = 2100},
                           Case{.m = 410, .n = 33, .k = 40}, Case{.m = 57, .n = 3, .k = 203},
                           Case{.m = 18, .n = 430, .k = 530}}) {
    for (int trial = 0; trial < 4; ++trial) {
      ASSERT_TRUE(is_right(with_random_options(test, random), random));
    }
  }
}

TEST_P(Matmul, FewQueriesAgainstKeys) {
  Random random;
  for (int trial = 0; trial < 60; ++trial) {
    Case test = with_random_options({.m = random.between(1, 9),
                                     .n = random.between(1, 100),
                                     .k = random.pick({4, 12, 64, 1028})},
                                    random);
    test.b_type = Type::kFloat32;
    test.transpose_b = true;
    ASSERT_TRUE(is_right(test, random));
  }
}

TEST_P(Matmul, Batches) {
  Random random;
  for (int trial = 0; trial < 60; ++trial) {
    Case test = with_random_options({.m = 3, .n = 21, .k = 9}, random);
    test.b_batch = random.between(1, 9);
    test.batch = test.b_batch * random.between(1, 4);
    ASSERT_TRUE(is_right(test, random));
  }
}

TEST(MatmulLayout, HeadsMayLieSideBySideInOneArray) {
  std::vector<float> rows = {1, 2, 0, 0, 3, 4, 0, 0};
  const std::vector<float> factors = {10, 100};
  matmul(Matrix(rows.data(), 2, 1, 4).batch(2, 1), Matrix(factors.data(), 1, 1).batch(2),
         Matrix(&rows[2], 2, 1, 4).batch(2, 1));
  EXPECT_EQ(rows, (std::vector<float>{1, 2, 10, 200, 3, 4, 30, 400}));
}

TEST(MatmulRefusals, NameTheCauseAndWriteNothing) {
  std::vector<float> in(100, 1);
  std::vector<float> out(100, 7);
  const Matrix a(in.data(), 2, 3);
  const Matrix b(in.data(), 3, 4);
  const Matrix c(out.data(), 2, 4);
  EXPECT_TRUE(refuses([&] { matmul(a.transposed(), b, c); }, {"a is 3 x 2", "b is 3 x 4"}));
  EXPECT_TRUE(refuses([&] { matmul(a, b, c.transposed()); }, {"c is transposed"}));
  EXPECT_TRUE(refuses([&] { matmul(Matrix(in.data(), 2, 3, 2), b, c); }, {"stride of a is 2"}));
  EXPECT_TRUE(refuses([&] { matmul(Matrix(in.data(), -2, 3), b, c); }, {"-2", "negative"}));
  EXPECT_TRUE(refuses([&] { matmul(a, Matrix(in.data(), 3, 4, INT64_MAX), c); }, {"strides of b"}));
  EXPECT_TRUE(refuses([&] { matmul(a, Matrix<float>(nullptr, 3, 4), c); }, {"b is null"}));
  EXPECT_TRUE(refuses([&] { matmul(a, b.batch(2), c.batch(3)); }, {"b has 2 matrices"}));
  EXPECT_TRUE(refuses([&] { matmul(a, b, c.batch(2, 7)); }, {"overlap each other"}));
  EXPECT_TRUE(refuses([&] { matmul(Matrix(&out[7], 2, 3), b, c); }, {"c overlaps a"}));
  EXPECT_TRUE(refuses([&] { matmul(a, b, c, {}, 2, 2); }, {"thread_id"}));
  EXPECT_EQ(out, std::vector<float>(100, 7));
}

}  // namespace
}  // namespace briskgemm::test
