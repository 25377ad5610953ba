// Without FMA instructions, the library works a fused multiply-add out in doubles.
#include <array>
#include <bit>
#include <cmath>
#include <vector>

#include "fbgemm/FbgemmSparse.h"
#include "support/each_target.h"
#include "support/random.h"

namespace briskgemm::test {
namespace {

using Fusing = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(Fusing);

// A sparse product with one entry is fma(a, b, c) for each column: in whole vectors, and alone.
void expect_fused(float a, float b, float c, float expected) {
  const std::array<int, 2> starts = {0, 1};
  for (const int columns : {1, 16}) {
    const std::vector<float> row(columns, b);
    std::vector<float> sums(columns, c);
    fbgemm::SparseDenseMM(1, columns, starts.data(), starts.data(), &a, row.data(), columns,
                          sums.data(), columns, true);
    for (const float sum : sums) {
      if (std::isnan(sum) && std::isnan(expected)) continue;
      ASSERT_EQ(std::bit_cast<std::uint32_t>(sum), std::bit_cast<std::uint32_t>(expected))
          << std::hexfloat << a << " * " << b << " + " << c;
    }
  }
}

// Each sum is so near the middle between two floats that, as a double, it is that middle.
TEST_P(Fusing, RoundsOnlyOnce) {
  for (const float sign : {1.0F, -1.0F}) {
    // These products are 1 - 2^-40 and 1 + 2^-32.
    expect_fused(sign * (1 + 0x1p-20F), 1 - 0x1p-20F, sign * (0x1p24F + 2), sign * (0x1p24F + 2));
    expect_fused(sign * 641, 6700417 * 0x1p-32F, sign * 0x1p24F, sign * (0x1p24F + 2));
    expect_fused(sign * -641, 6700417 * 0x1p-32F, sign * (0x1p24F + 4), sign * (0x1p24F + 2));
    // The same with a subnormal result, and at the edge of infinity.
    expect_fused(sign * 641 * 0x1p-100F, 6700417 * 0x1p-82F, sign * 0x1p-127F,
                 sign * (0x1p-127F + 0x1p-149F));
    expect_fused(sign * (1 + 0x1p-20F), (1 - 0x1p-20F) * 0x1p103F, sign * 0x1.fffffep127F,
                 sign * 0x1.fffffep127F);
  }
}

TEST_P(Fusing, AgreesWithStdFma) {
  Random random;
  const auto draw = [&] {
    if (random.one_in(4)) return random.pick({0.0F, -0.0F, 1.0F, INFINITY, -INFINITY, 0x1p-149F});
    if (random.one_in(2)) return random.real(-2, 2);
    return std::bit_cast<float>(static_cast<std::uint32_t>(random.bits()));
  };
  for (int round = 0; round < 20000 && !HasFailure(); ++round) {
    const float a = draw();
    const float b = draw();
    const float c = random.one_in(4) ? -a * b : draw();
    expect_fused(a, b, c, std::fma(a, b, c));
  }
}

}  // namespace
}  // namespace briskgemm::test
