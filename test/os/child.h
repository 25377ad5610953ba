// Every test in this folder does its work in a child process. The parent never calls the library,
// so each child makes the first call, and may restrict itself for good.
#pragma once

#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <cstdio>
#include <cstring>
#include <functional>

#include "briskgemm/target.h"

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

// qemu-user is the one place where this call fails.
inline bool emulated() { return prctl(PR_GET_SECCOMP) < 0; }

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
