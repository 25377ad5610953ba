// How much the library allocates, and what it does when it can't. This program replaces malloc.
#ifdef __linux__

#include <gtest/gtest.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <atomic>
#include <cerrno>
#include <fstream>
#include <thread>

#include "briskgemm/target.h"
#include "os/child.h"
#include "os/scratch.h"
#include "support/each_target.h"
#include "support/entry_points.h"

namespace briskgemm::test {
namespace {

constexpr i64 kNever = -1;

struct HeapLog {
  std::atomic<i64> calls = 0;
  std::atomic<i64> bytes = 0;
  std::atomic<i64> peak_bytes = 0;
  std::atomic<i64> failing_call = kNever;
};
constinit HeapLog heap;

}  // namespace
}  // namespace briskgemm::test

#if defined(__GLIBC__) && !defined(BRISKGEMM_SANITIZED)
constexpr bool kHeapIsWatched = true;

extern "C" {
void* __libc_memalign(std::size_t alignment, std::size_t size);
void __libc_free(void* block);

void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  using briskgemm::test::heap;
  if (heap.calls++ == heap.failing_call) {
    errno = ENOMEM;
    return nullptr;
  }
  void* block = __libc_memalign(alignment, size);
  const auto bytes = heap.bytes += static_cast<briskgemm::i64>(malloc_usable_size(block));
  if (bytes > heap.peak_bytes) heap.peak_bytes = bytes;
  return block;
}

void free(void* ptr) noexcept {
  briskgemm::test::heap.bytes -= static_cast<briskgemm::i64>(malloc_usable_size(ptr));
  __libc_free(ptr);
}

void* malloc(std::size_t size) noexcept { return aligned_alloc(alignof(std::max_align_t), size); }

void* calloc(std::size_t nmemb, std::size_t size) noexcept {
  void* block = aligned_alloc(alignof(std::max_align_t), nmemb * size);
  return block == nullptr ? nullptr : std::memset(block, 0, nmemb * size);
}

void* realloc(void* ptr, std::size_t size) noexcept {
  void* block = malloc(size);
  if (block == nullptr || ptr == nullptr) return block;
  std::memcpy(block, ptr, std::min(size, malloc_usable_size(ptr)));
  free(ptr);
  return block;
}
}
#else
constexpr bool kHeapIsWatched = false;
#endif

namespace briskgemm::test {
namespace {

class Heap : public testing::Test {
  void SetUp() override {
    if (!kHeapIsWatched) GTEST_SKIP() << "malloc can be replaced only in glibc, unsanitized";
    if (emulated()) GTEST_SKIP() << "the emulator ignores RLIMIT_AS, and its own memory grows";
  }
};

// The call must throw std::bad_alloc or be right, and the next must be right at full speed.
void expect_survives(const TrialPtr& trial, const std::function<void(bool)>& starve) {
  trial->output().reset();
  bool threw = false;
  starve(true);
  try {
    trial->pack();
    trial->run(0, 1);
  } catch (const std::bad_alloc&) {
    threw = true;
  }
  starve(false);
  if (!threw) {
    EXPECT_TRUE(trial->output().is_right());
  }
  EXPECT_TRUE(is_right(trial));
  EXPECT_STRNE(active_path().reason, "the host refuses executable memory");
}

TEST_F(Heap, AnyAllocationOfAFirstCallMayFail) {
  for (const TrialPtr& trial : every_entry_point()) {
    // Shared with the child, which clears it when the call has no such allocation.
    void* shared = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    bool& reached = *static_cast<bool*>(shared) = true;
    for (i64 call = 0; reached && !HasFailure(); call += 1 + call / 24) {
      SCOPED_TRACE(testing::Message() << "allocation " << call << " of " << trial->describe());
      in_child([&] {
        close(STDERR_FILENO);  // cpuinfo logs each of its failures.
        expect_survives(trial, [&](bool starved) {
          reached = heap.calls > call;
          heap.calls = 0;
          heap.failing_call = starved ? call : kNever;
        });
      });
    }
    munmap(shared, 1);
  }
}

TEST_F(Heap, TheAddressSpaceMayRunOut) {
  for (const TrialPtr& trial : every_entry_point()) {
    if (trial->describe().starts_with("groupwise")) continue;  // This trial maps memory itself.
    SCOPED_TRACE(trial->describe());
    in_child([&] {
      rlimit usual{};
      getrlimit(RLIMIT_AS, &usual);
      expect_survives(trial, [&](bool starved) {
        const rlimit limit = {starved ? 0 : usual.rlim_cur, usual.rlim_max};
        setrlimit(RLIMIT_AS, &limit);
      });
    });
  }
}

TEST_F(Heap, SmallScratchIsServedWhenTheArenaCantGrow) {
  in_child([] {
    const auto borrow = [](i64 bytes) { *Scratch(bytes).get() = 1; };
    borrow(100);
    borrow(100);
    borrow(64 << 20);  // The arena now wants to grow at the next chance.
    rlimit limit{};
    getrlimit(RLIMIT_AS, &limit);
    const rlimit nothing_more = {0, limit.rlim_max};
    setrlimit(RLIMIT_AS, &nothing_more);
    borrow(100);
    const i64 before = heap.calls;
    borrow(100);
    EXPECT_EQ(heap.calls - before, 0) << "it still tries to grow";
    EXPECT_THROW(borrow(64 << 20), std::bad_alloc);
    borrow(100);
  });
}

TEST_F(Heap, RepeatedCallsDontAllocate) {
  in_child([] {
    const std::vector<TrialPtr> trials = every_entry_point();
    on_each_target([&] {
      for (const TrialPtr& trial : trials) {
        ASSERT_TRUE(is_right(trial));
        trial->run(0, 1);
        const i64 before = heap.calls;
        trial->run(0, 1);
        EXPECT_EQ(heap.calls - before, 0) << trial->describe();
      }
    });
  });
}

TEST_F(Heap, ScratchIsReleasedWhenItsThreadEnds) {
  in_child([] {
    const std::vector<TrialPtr> trials = every_entry_point();
    const auto on_a_new_thread = [&] {
      std::thread([&] {
        for (const TrialPtr& trial : trials) trial->run(0, 1);
      }).join();
    };
    EXPECT_TRUE(all_are_right(trials));
    on_a_new_thread();
    const i64 before = heap.bytes;
    for (int round = 0; round < 10; ++round) on_a_new_thread();
    EXPECT_LT(heap.bytes - before, 1024);
  });
}

// Each has an operand of 8 MB or more, in a direction that a careless copy would follow.
std::vector<std::function<TrialPtr()>> large_calls() {
  const auto gemm = [](const GemmCase& c) { return [c]() -> TrialPtr { return int8_trial(c); }; };
  const auto conv = [](const ConvCase& c) { return [c]() -> TrialPtr { return conv_trial(c); }; };
  const StageCase symmetric = {.b_zero_points = WeightZeroPoints::kZero};
  const std::vector<Axis> image = {same(500, 3, 4), same(500, 3, 4)};
  const std::vector<Axis> line = {same(250000, 3, 8)};
  return {gemm({.m = 500, .n = 5, .k = 16000, .transpose_a = true}),
          gemm({.m = 8000, .n = 5, .k = 1000, .packer = Packer::kQuantizing}),
          gemm({.m = 600, .n = 3500, .k = 3, .stage = {.wrapped = true}}),
          [] { return float_trial({.m = 600, .n = 1, .k = 3500}); },
          conv({1, 32, 8, 1, image}),
          conv({1, 32, 8, 1, image, false, {}, Door::kIm2Col}),
          conv({1, 32, 32, 32, image}),
          conv({1, 32, 32, 8, image, false, symmetric}),
          conv({1, 32, 8, 1, line}),
          conv({1, 32, 32, 32, line}),
          conv({1, 32, 32, 32, {same(1), same(250000, 3, 3)}, false, symmetric}),
          conv({1, 64, 2, 1, {same(50, 3, 4), same(50, 3, 4), same(50, 3, 4)}})};
}

TEST_F(Heap, ScratchIsBoundedHoweverLargeTheOperands) {
  in_child([] {
    for (const auto& make : large_calls()) {
      const TrialPtr trial = make();
      trial->pack();
      on_each_target([&] {
        trial->output().reset();
        const i64 before = heap.peak_bytes = heap.bytes.load();
        std::thread([&] { trial->run(0, 1); }).join();
        EXPECT_LT(heap.peak_bytes - before, 6 << 20) << trial->describe();
        EXPECT_TRUE(trial->output().is_right()) << trial->describe();
      });
    }
  });
}

i64 resident_bytes() {
  i64 total = 0;
  i64 resident = 0;
  std::ifstream("/proc/self/statm") >> total >> resident;
  return resident * getpagesize();
}

TEST_F(Heap, MemoryIsBoundedOverThousandsOfShapes) {
  in_child([] {
    EXPECT_TRUE(all_are_right(every_entry_point()));
    const i64 before = resident_bytes();
    Random random;
    for (int round = 0; round < 1500; ++round) {
      const int m = random.between(1, 40);
      const int n = random.between(1, 150);
      const int k = random.between(1, 40);
      const int groups = random.pick({1, 1 + n / 4});
      const int channels = groups == 1 ? 1 + k / 2 : random.pick({1, 4});
      ASSERT_TRUE(
          all_are_right({int8_trial({m, n, k}), float_trial({m, n, k}),
                         conv_trial({1,
                                     groups * channels,
                                     groups * channels,
                                     groups,
                                     {same(1 + m % 3), same(1 + m / 3, 1 + k % 5, 1 + n % 2)},
                                     false,
                                     {.b_zero_points = WeightZeroPoints::kZero}})}));
    }
    EXPECT_LT(resident_bytes() - before, 8 << 20);
  });
}

}  // namespace
}  // namespace briskgemm::test

#endif
