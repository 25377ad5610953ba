// Runs a test on every target:
//
//     using Quantizing = briskgemm::test::EachTarget;
//     BRISKGEMM_FOR_EACH_TARGET(Quantizing);
//     TEST_P(Quantizing, RoundsTiesToEven) { ... }
#pragma once

#include <gtest/gtest.h>
#include <optional>
#include <ostream>
#include <string>

#include "briskgemm/target.h"

namespace briskgemm {

// GoogleTest looks this name up beside the type.
inline void PrintTo(Target target, std::ostream* out) {  // NOLINT(readability-identifier-naming)
  *out << target_name(target);
}

namespace test {

// Forces GetParam() for the length of the test, or skips the test if this CPU lacks it.
class EachTarget : public testing::TestWithParam<Target> {
 protected:
  void SetUp() override {
    if (!cpu_supports(GetParam())) GTEST_SKIP() << "this CPU lacks " << target_name(GetParam());
    force_target(GetParam());
  }
  void TearDown() override { force_target(std::nullopt); }
};

}  // namespace test
}  // namespace briskgemm

#define BRISKGEMM_FOR_EACH_TARGET(suite)                                         \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(::briskgemm::kAllTargets), \
                           testing::PrintToStringParamName())
