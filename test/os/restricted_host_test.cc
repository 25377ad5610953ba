// Hosts that forbid generated code, or hide /proc and /sys.
#ifdef __linux__

#include <gtest/gtest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <cerrno>
#include <cstddef>
#include <fstream>
#include <string>

#include "briskgemm/target.h"
#include "os/cache_sizes.h"
#include "os/child.h"
#include "os/executable_memory.h"
#include "support/each_target.h"
#include "support/entry_points.h"

namespace briskgemm::test {
namespace {

// From now on `call` ends in `action` in this process, if its third argument has all of `bits`.
void filter(u32 call, u32 bits, u32 action) {
  std::array<sock_filter, 7> code = {
      {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 4),
       BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
       BPF_STMT(BPF_ALU | BPF_AND | BPF_K, bits), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, bits, 0, 1),
       BPF_STMT(BPF_RET | BPF_K, action), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program = {code.size(), code.data()};
  ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

void refuse(u32 call, u32 bits = 0, int error = EACCES) {
  filter(call, bits, SECCOMP_RET_ERRNO | error);
}

void refuse_executable_memory() {
  refuse(SYS_mmap, PROT_EXEC);
  refuse(SYS_mprotect, PROT_EXEC);
}

bool generates_code() { return cpu_supports(Target::kAvx2) || cpu_supports(Target::kNeon); }

void expect_portable_and_why() {
  EXPECT_EQ(active_path().target, Target::kPortable);
  EXPECT_EQ(fbgemm::fbgemmInstructionSet(), fbgemm::inst_set_t::anyarch);
  if (generates_code()) {
    EXPECT_STREQ(active_path().reason, "the host refuses executable memory");
  }
}

void expect_right_on_the_forced_targets() {
  const std::vector<TrialPtr> trials = every_entry_point();
  on_each_target([&] {
    EXPECT_TRUE(all_are_right(trials));
    EXPECT_STREQ(active_path().reason, "forced by the program");
  });
}

class RestrictedHost : public testing::Test {
  void SetUp() override {
    if (emulated()) GTEST_SKIP() << "the emulator can't filter system calls";
    unsetenv("FBGEMM_ENABLE_INSTRUCTIONS");
  }
};

TEST_F(RestrictedHost, NoExecutableMemoryAtAnyFirstCall) {
  for (const TrialPtr& trial : every_entry_point()) {
    in_child([&] {
      refuse_executable_memory();
      EXPECT_TRUE(is_right(trial, {3}));
      expect_portable_and_why();
    });
  }
}

TEST_F(RestrictedHost, TheQueryKnowsBeforeTheFirstCall) {
  in_child([] {
    refuse_executable_memory();
    expect_portable_and_why();
  });
}

// Ids of one call that run on different paths must still divide the work in the same way.
TEST_F(RestrictedHost, NoExecutableMemoryFromTheMiddleOfACall) {
  std::vector<TrialPtr> trials = every_entry_point();
  trials.push_back(int8_trial({100, 210, 64}));
  trials.push_back(float_trial({100, 210, 64}));
  for (const TrialPtr& trial : trials) {
    in_child([&] {
      trial->output().reset();
      trial->pack();
      trial->run(0, 4);
      refuse_executable_memory();
      EXPECT_TRUE(is_right(int8_trial({3, 100, 5, 1, {.kind = Stage::kBytesFloatBias}})));
      for (int id = 1; id < 4; ++id) trial->run(id, 4);
      EXPECT_TRUE(trial->output().is_right()) << trial->describe();
    });
  }
}

TEST_F(RestrictedHost, WrittenPagesMayNotBecomeExecutable) {
  in_child([] {
    refuse(SYS_mprotect, PROT_EXEC);
    expect_right_on_the_forced_targets();
  });
}

TEST_F(RestrictedHost, MemoryDenyWriteExecute) {
  in_child([] {
    constexpr int kSetMdwe = 65;
    constexpr int kRefuseExecGain = 1;
    if (prctl(kSetMdwe, kRefuseExecGain, 0, 0, 0) != 0) GTEST_SKIP() << "needs Linux 6.3";
    expect_right_on_the_forced_targets();
  });
}

TEST_F(RestrictedHost, NorIsThereAFileToMapCodeFrom) {
  in_child([] {
    refuse(SYS_mprotect, PROT_EXEC);
    refuse(SYS_memfd_create, 0, ENOSYS);
    EXPECT_TRUE(all_are_right(every_entry_point()));
    expect_portable_and_why();
  });
}

void without_file_descriptors(const std::function<void()>& body) {
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit none = {0, usual.rlim_max};
  setrlimit(RLIMIT_NOFILE, &none);
  body();
  setrlimit(RLIMIT_NOFILE, &usual);
}

int kernels_mapped_from_files() {
  int count = 0;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.contains("memfd:briskgemm")) ++count;
  }
  return count;
}

TEST_F(RestrictedHost, FileDescriptorsRunOutForAWhile) {
  if (kSanitized) GTEST_SKIP() << "UBSan needs a pipe to check a pointer";
  if (!generates_code()) GTEST_SKIP() << "this CPU runs no generated code";
  in_child([] {
    refuse(SYS_mprotect, PROT_EXEC);
    const TrialPtr trial = int8_trial({13, 37, 29});
    without_file_descriptors([&] {
      EXPECT_TRUE(is_right(trial));
      EXPECT_TRUE(all_are_right(every_entry_point()));
      EXPECT_STREQ(active_path().reason, "the host can't map code at the moment");
    });
    EXPECT_FALSE(code_is_refused());
    EXPECT_EQ(kernels_mapped_from_files(), 0);
    EXPECT_TRUE(is_right(trial));
    EXPECT_GT(kernels_mapped_from_files(), 0);
    EXPECT_NE(active_path().target, Target::kPortable);
  });
}

// The UBSan of clang 17 and later reads there at each call through a pointer.
TEST_F(RestrictedHost, TheBytesBeforeCodeCanBeRead) {
  for (const bool from_a_file : {false, true}) {
    in_child([&] {
      if (from_a_file) refuse(SYS_mprotect, PROT_EXEC);
      const std::array<u8, 3> bytes = {1, 2, 3};
      const ExecutableCode code(bytes);
      const auto* start = static_cast<const u8*>(code.start());
      const auto offset_in_page = reinterpret_cast<std::uintptr_t>(start) % getpagesize();
      ASSERT_GE(offset_in_page, 8);
      EXPECT_EQ(offset_in_page % 64, 0);
      EXPECT_EQ(std::vector(start - 8, start + 3),
                (std::vector<u8>{0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 3}));
    });
  }
}

TEST_F(RestrictedHost, NoPageIsEverWritableAndExecutable) {
  for (const bool from_a_file : {false, true}) {
    in_child([&] {
      if (from_a_file) refuse(SYS_mprotect, PROT_EXEC);
      filter(SYS_mmap, PROT_WRITE | PROT_EXEC, SECCOMP_RET_KILL_PROCESS);
      filter(SYS_mprotect, PROT_WRITE | PROT_EXEC, SECCOMP_RET_KILL_PROCESS);
      EXPECT_TRUE(all_are_right(every_entry_point()));
      // Nor is code shared, which would let a forked child change its parent's.
      std::ifstream maps("/proc/self/maps");
      for (std::string line; std::getline(maps, line);) {
        EXPECT_FALSE(line.contains(" r-xs ")) << line;
      }
    });
  }
}

TEST_F(RestrictedHost, NoProcOrSys) {
  in_child([] {
    refuse(SYS_openat, 0, ENOENT);
    expect_right_on_the_forced_targets();
  });
}

TEST_F(RestrictedHost, TheSystemKnowsTheCachesWhereCpuinfoCantStart) {
  const i64 l1_bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE);
  const i64 l2_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
  if (l1_bytes <= 0 || l2_bytes <= 0) GTEST_SKIP() << "this system knows them only from /sys";
  in_child([&] {
    refuse(SYS_openat, 0, ENOENT);
    EXPECT_EQ(cache_sizes().l1_bytes, l1_bytes);
    EXPECT_EQ(cache_sizes().l2_bytes, l2_bytes);
  });
}

}  // namespace
}  // namespace briskgemm::test

#endif
