// Every test in this folder does its work in a child process. The parent never calls the library,
// so each child makes the first call, and may restrict itself for good.
#pragma once

#include <gtest/gtest.h>
#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <iostream>

#include "briskgemm/target.h"
#include "support/system.h"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define BRISKGEMM_SANITIZED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define BRISKGEMM_SANITIZED
#endif
#endif

namespace briskgemm::test {

#ifdef BRISKGEMM_SANITIZED
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

#ifdef _WIN32

// There is no fork. So GoogleTest starts this program again, and repeats the test up to this call.
inline void in_child(const std::function<void()>& body) {
  const auto run_and_exit = [&] {
    EXPECT_NO_THROW(body());
    const testing::TestResult& result =
        *testing::UnitTest::GetInstance()->current_test_info()->result();
    for (int i = 0; i < result.total_part_count(); ++i) std::cerr << result.GetTestPartResult(i);
    std::_Exit(result.Failed() ? 1 : 0);
  };
  EXPECT_EXIT(run_and_exit(), testing::ExitedWithCode(0), "");
}

#else

// Runs `body` in a child, and `meanwhile` here. The child's failures and skips become this test's.
inline void in_child(
    const std::function<void()>& body, const std::function<void()>& meanwhile = [] {}) {
  constexpr int kSkipped = 77;
  std::fflush(nullptr);
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    alarm(300);  // Turns a hang into a failure.
    EXPECT_NO_THROW(body());
    std::fflush(nullptr);
    _exit(testing::Test::HasFailure() ? 1 : testing::Test::IsSkipped() ? kSkipped : 0);
  }
  meanwhile();
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  ASSERT_FALSE(WIFSIGNALED(status)) << "the child died: " << strsignal(WTERMSIG(status));
  if (WEXITSTATUS(status) == kSkipped) GTEST_SKIP() << "for the reason above";
  ASSERT_EQ(WEXITSTATUS(status), 0) << "the child failed";
}

#endif

// For work whose oracle is too slow to repeat for each target.
inline void on_each_target(const std::function<void()>& body) {
  for (const Target target : kAllTargets) {
    if (!cpu_supports(target)) continue;
    SCOPED_TRACE(target_name(target));
    force_target(target);
    body();
  }
}

}  // namespace briskgemm::test
