// No result depends on the caller's floating-point mode.
#include <gtest/gtest.h>
#include <algorithm>
#include <functional>

#include "briskgemm/matmul.h"
#include "fbgemm/FbgemmFP32.h"
#include "fbgemm/problem.h"
#include "support/each_target.h"
#include "support/float_modes.h"

namespace briskgemm::test::problems {
namespace {

using FloatModes = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(FloatModes);

void expect_same_in_every_mode(const char* name, const std::function<Floats()>& call) {
  const Floats expected = call();
  ASSERT_TRUE(std::ranges::any_of(expected, [](float value) { return value != 0; })) << name;
  for (const int rounding : kRoundings) {
    Floats actual;
    run_with_rounding(rounding, [&] { actual = call(); });
    EXPECT_EQ(actual, expected) << name << " with rounding " << rounding;
  }
}

TEST_P(FloatModes, Int8ResultsIgnoreThem) {
  for (const float unit : {0.7F, 5e-39F}) {
    Problem m(matrix({.rows = 7, .depth = 20, .columns = 19}));
    const Floats reals = m.random.values<float>(m.image.size(), -30 * unit, 90 * unit);
    const Floats scales = m.random.values<float>(19, 1e-5F, 1e-4F);
    const auto dequantizing = [&](Problem& p) {
      return ToFloats(end_of_floats, unit, scales.data(), p.a_zero, p.b_zeros.data(), nullptr,
                      p.column_offsets(), nullptr, p.columns);
    };
    const ToFloats stage = dequantizing(m);
    expect_same_in_every_mode("quantizing", [&] {
      fbgemm::PackAWithQuantRowOffset<u8> a(kPlain, 7, 20, reals.data(), 20, nullptr, unit,
                                            m.a_zero);
      return m.multiply(a, stage);
    });
    expect_same_in_every_mode(
        "a user's stage", [&] { return m.multiply(m.plain_packer(), Forward<ToFloats>{stage}); });
    Problem p(three_by_three({.out = 19}));
    expect_same_in_every_mode("to floats", [&] { return p.convolve(dequantizing(p)); });
    const Floats bias_scales(19, unit);
    expect_same_in_every_mode("to bytes", [&] {
      const Bytes c = p.convolve(p.to_bytes(scales.data(), reals.data(), bias_scales.data()));
      return Floats(c.begin(), c.end());
    });
  }
}

TEST_P(FloatModes, FloatResultsIgnoreThem) {
  constexpr int kSide = 19;
  constexpr int kCount = kSide * kSide;
  Random random;
  const Floats b = random.values<float>(kCount, -1, 1);
  const fbgemm::PackedGemmMatrixFP32 packed(kPlain, kSide, kSide, 1, b.data());
  for (const float unit : {0.7F, 1e-40F}) {
    const Floats a = random.values<float>(kCount, -unit, unit);
    expect_same_in_every_mode("cblas_gemm_compute", [&] {
      Floats c = b;
      fbgemm::cblas_gemm_compute(kPlain, kSide, a.data(), packed, unit, c.data());
      return c;
    });
    for (const int depth : {0, kSide}) {
      for (const float alpha : {0.3F, unit}) {
        expect_same_in_every_mode("matmul", [&] {
          Floats c = b;
          matmul(Matrix(a.data(), kSide, depth), Matrix(b.data(), kSide, depth).transposed(),
                 Matrix(c.data(), kSide, kSide), {.alpha = alpha, .beta = unit});
          return c;
        });
      }
    }
  }
}

}  // namespace
}  // namespace briskgemm::test::problems
