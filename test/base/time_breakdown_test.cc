#include "briskgemm/time_breakdown.h"

#include <gtest/gtest.h>
#include <thread>

#include "support/int8_trial.h"

namespace briskgemm::test {
namespace {

bool is_zero(const TimeBreakdown& spent) {
  return (spent.packing + spent.kernel + spent.output).count() == 0;
}

TEST(TimeBreakdown, CountsEachPartForItsOwnThreadOnlyIfBuiltIn) {
  take_time_breakdown();
  ASSERT_TRUE(is_right(int8_trial({64, 64, 256, 1, {.wrapped = true}, Packer::kQuantizing})));
  std::thread([] { EXPECT_TRUE(is_zero(take_time_breakdown())); }).join();
  const TimeBreakdown spent = take_time_breakdown();
  EXPECT_EQ(spent.packing.count() > 0, kMeasuresTime);
  EXPECT_EQ(spent.kernel.count() > 0, kMeasuresTime);
  EXPECT_EQ(spent.output.count() > 0, kMeasuresTime);
  EXPECT_TRUE(is_zero(take_time_breakdown()));
}

}  // namespace
}  // namespace briskgemm::test
