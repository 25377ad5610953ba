// Callers that race to make the first call, fork at any moment, or call while their thread ends.
#include <gtest/gtest.h>
#include <atomic>
#include <thread>

#include "os/child.h"
#include "support/entry_points.h"
#include "support/threads.h"

namespace briskgemm::test {
namespace {

TEST(CallingThreads, MakeTheirFirstCallsAtOnce) {
  constexpr int kThreads = 8;
  std::vector<std::vector<TrialPtr>> trials(kThreads);
  for (int id = 0; id < kThreads; ++id) trials[id] = every_entry_point(id / 4);
  for (const char* instructions : {"", "AVX2", "PORTABLE"}) {
    in_child([&] {
      set_environment("FBGEMM_ENABLE_INSTRUCTIONS", instructions);
      run_at_once(kThreads, [&](int id) { EXPECT_TRUE(all_are_right(trials[id])); });
    });
  }
}

// ThreadSanitizer sees the portable kernels' stores, though not those of generated code.
TEST(CallingThreads, ShareWeightsAndOneOutput) {
  in_child([] {
    const std::vector<TrialPtr> trials = every_entry_point();
    on_each_target([&] {
      for (const TrialPtr& trial : trials) EXPECT_TRUE(is_right(trial, {3, true}));
    });
  });
}

TEST(CallingThreads, ForceTargetsWhileOthersMultiply) {
  in_child([] {
    const std::vector<TrialPtr> trials = every_entry_point();
    std::atomic<bool> done = false;
    const std::jthread forcer([&] {
      for (std::size_t i = 0; !done; ++i) force_target(kAllTargets.at(i % kAllTargets.size()));
    });
    for (int round = 0; round < 5; ++round) {
      for (const TrialPtr& trial : trials) EXPECT_TRUE(is_right(trial, {3})) << trial->describe();
    }
    done = true;
  });
}

struct CallsWhenDestroyed {
  ~CallsWhenDestroyed() { EXPECT_TRUE(all_are_right(every_entry_point())); }
};

TEST(CallingThreads, CallFromTheirOwnDestructors) {
  in_child([] {
    std::jthread([] {
      // Made before the library's scratch, so destroyed after it.
      thread_local const CallsWhenDestroyed late;
      EXPECT_TRUE(all_are_right(every_entry_point()));
    }).join();
  });
}

#ifndef _WIN32

TEST(Fork, ParentAndChildEachMeetNewShapes) {
  in_child([] {
    const std::vector<TrialPtr> before = every_entry_point();
    const std::vector<TrialPtr> in_parent = every_entry_point(3);
    EXPECT_TRUE(all_are_right(before));
    std::array<int, 2> turn{};
    ASSERT_EQ(pipe(turn.data()), 0);
    char token = 0;
    in_child(
        [&] {
          ASSERT_EQ(read(turn[0], &token, 1), 1);
          EXPECT_TRUE(all_are_right(every_entry_point(11)));
          EXPECT_TRUE(all_are_right(before));
        },
        [&] {
          EXPECT_TRUE(all_are_right(in_parent));
          ASSERT_EQ(write(turn[1], &token, 1), 1);
        });
    EXPECT_TRUE(all_are_right(in_parent));
  });
}

std::vector<TrialPtr> many_shapes() {
  std::vector<TrialPtr> trials;
  for (int variant = 0; variant < 6; ++variant) {
    for (const TrialPtr& trial : every_entry_point(variant)) trials.push_back(trial);
  }
  return trials;
}

TEST(Fork, WhileAnotherThreadGeneratesCode) {
  if (kSanitized || emulated()) GTEST_SKIP() << "a sanitizer or emulator may hold a lock at fork";
  in_child([] {
    const std::vector<TrialPtr> trials = many_shapes();
    // Each child wants the very kernel that was being made when it was forked.
    const std::vector<TrialPtr> copies = many_shapes();
    std::atomic<std::size_t> current = 0;
    std::atomic<bool> done = false;
    const std::jthread generator([&] {
      for (const Target target : kAllTargets) {
        force_target(target);
        for (current = 0; current + 1 < trials.size(); ++current) {
          trials[current]->pack();
          trials[current]->run(0, 1);
        }
      }
      done = true;
    });
    do {
      in_child([&] { EXPECT_TRUE(is_right(copies[current])); });
    } while (!done && !testing::Test::HasFailure());
  });
}

#endif

}  // namespace
}  // namespace briskgemm::test
