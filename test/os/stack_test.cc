// The stack that docs/guarantees.md promises a call will keep within.
#include <gtest/gtest.h>

#include "os/child.h"
#include "support/entry_points.h"

namespace briskgemm::test {
namespace {

#ifdef NDEBUG
constexpr i64 kPromisedBytes = 32 << 10;
#else
constexpr i64 kPromisedBytes = 128 << 10;
#endif

TEST(Stack, TheMeasureSeesALargeFrame) {
  if (kSanitized) GTEST_SKIP() << "sanitizers need large stacks";
  EXPECT_GT(stack_bytes_of([] {
              volatile u8 frame[kPromisedBytes];
              frame[0] = 1;
              EXPECT_EQ(frame[0], 1);
            }),
            kPromisedBytes);
}

// Each call is its process's first, so it also detects the caches and generates all its kernels.
TEST(Stack, EveryCallKeepsWithinThePromise) {
  if (kSanitized) GTEST_SKIP() << "sanitizers need large stacks";
  for (const TrialPtr& trial : every_entry_point()) {
    in_child([&] {
      on_each_target([&] {
        trial->output().reset();
        const i64 used_bytes = stack_bytes_of([&] {
          trial->pack();
          trial->run(0, 1);
        });
        EXPECT_LT(used_bytes, kPromisedBytes) << trial->describe();
        EXPECT_TRUE(trial->output().is_right()) << trial->describe();
      });
    });
  }
}

}  // namespace
}  // namespace briskgemm::test
