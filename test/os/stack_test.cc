// The stack that docs/guarantees.md promises a call will keep within.
#include <gtest/gtest.h>
#include <pthread.h>
#include <algorithm>
#include <functional>
#include <vector>

#include "os/child.h"
#include "support/entry_points.h"

namespace briskgemm::test {
namespace {

#ifdef NDEBUG
constexpr i64 kPromisedBytes = 32 << 10;
#else
constexpr i64 kPromisedBytes = 128 << 10;
#endif

// Runs `work` on a painted stack, and finds the deepest byte that lost its paint.
i64 stack_bytes_of(const std::function<void()>& work) {
  constexpr u8 kPaint = 0xa5;
  std::vector<u8> stack(512 << 10, kPaint);
  struct Job {
    const std::function<void()>& work;
    const void* top = nullptr;
  } job{work};
  const auto run_job = [](void* argument) -> void* {
    Job& started = *static_cast<Job*>(argument);
    started.top = __builtin_frame_address(0);
    started.work();
    return nullptr;
  };

  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack.data(), stack.size());
  pthread_t thread{};
  if (pthread_create(&thread, &attributes, run_job, &job) != 0) throw std::bad_alloc();
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  const auto deepest = std::ranges::find_if(stack, [](u8 byte) { return byte != kPaint; });
  return address_difference(job.top, &*deepest);
}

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
