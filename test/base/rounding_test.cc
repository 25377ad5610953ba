#include "base/rounding.h"

#include <gtest/gtest.h>
#include <cfloat>
#include <cmath>

#include "support/random.h"

namespace briskgemm::test {
namespace {

TEST(OwnRounding, GivesTheWholeNumbersOfCmath) {
  const auto expect_same = [](double value) {
    const auto bits = [](double x) { return std::bit_cast<u64>(x); };
    EXPECT_EQ(bits(nearest_whole(value)), bits(std::nearbyint(value))) << value;
    EXPECT_EQ(bits(whole_below(value)), bits(std::floor(value))) << value;
    EXPECT_EQ(bits(whole_above(value)), bits(std::ceil(value))) << value;
  };
  for (const double size : {0.0, 1e-320, 0.49999999999999994, 0.5, 0.75, 1.5, 2.5, 0x1p52 - 0.5,
                            0x1p52 + 1, 1e300, double{INFINITY}}) {
    expect_same(size);
    expect_same(-size);
  }
  Random random;
  for (int round = 0; round < 1000; ++round) expect_same(random.between(-4000, 4000) / 8.0);
}

TEST(OwnRounding, FindsNeighboursAndExponents) {
  EXPECT_EQ(float_above(0), FLT_TRUE_MIN);
  EXPECT_EQ(float_below(1), 1 - FLT_EPSILON / 2);
  EXPECT_EQ(power_of_two(-149), FLT_TRUE_MIN);
  for (const float value : {0.0F, FLT_TRUE_MIN, FLT_MIN, 0.75F, 1.0F, -1.0F, -5.0F, FLT_MAX}) {
    int exponent = 0;
    std::frexp(double{value}, &exponent);
    EXPECT_EQ(exponent_above(value), exponent) << value;
  }
}

}  // namespace
}  // namespace briskgemm::test
