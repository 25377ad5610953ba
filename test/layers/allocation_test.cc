#include <gtest/gtest.h>
#include <cstdlib>
#include <new>
#include <thread>
#include <vector>

#include "base/numbers.h"
#include "briskgemm/conv.h"
#include "briskgemm/linear.h"
#include "fbgemm/AlignedAlloc.h"
#include "os/scratch.h"
#include "support/each_target.h"

namespace {
thread_local briskgemm::i64 allocations = 0;
}  // namespace

// Weak, so that a sanitizer's own operators may take their place.
[[gnu::weak]] void* operator new(std::size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
[[gnu::weak]] void* operator new(std::size_t bytes, std::align_val_t alignment) {
  ++allocations;
  return fbgemm::fbgemmAlignedAlloc(static_cast<std::size_t>(alignment), bytes, true);
}
[[gnu::weak]] void operator delete(void* memory, std::align_val_t) noexcept {
  fbgemm::fbgemmAlignedFree(memory);
}
[[gnu::weak]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::weak]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

namespace briskgemm::test {
namespace {

class LayerCall : public EachTarget {
 protected:
  void SetUp() override {
    EachTarget::SetUp();
    const i64 before = allocations;
    operator delete(operator new(1));
    if (allocations == before) GTEST_SKIP() << "a sanitizer has replaced operator new";
  }

  // The first calls generate kernels and grow the scratch.
  template <class Call>
  static i64 allocations_when_warm(const Call& call) {
    call();
    call();
    const i64 before = allocations;
    call();
    return allocations - before;
  }
};
BRISKGEMM_FOR_EACH_TARGET(LayerCall);

// Scratch is what a call is most likely to allocate.
TEST_P(LayerCall, TheCountSeesGrowingScratch) {
  std::jthread([] {
    i64 bytes = 0;
    EXPECT_GT(allocations_when_warm([&] { const Scratch scratch(bytes += 1 << 16); }), 0);
  }).join();
}

TEST_P(LayerCall, LinearAllocatesNothing) {
  const std::vector<float> values(70 * 70, 1);
  std::vector<float> output(values.size());
  for (const WeightType type : {WeightType::kInt8, WeightType::kFloat16}) {
    const Linear layer({70, 70, type}, values);
    EXPECT_EQ(allocations_when_warm([&] { layer.run(values, output); }), 0);
  }
  const Linear<i8, float> layer({.in_features = 70, .out_features = 70, .input = {1}}, values);
  const std::vector<i8> input(values.size());
  EXPECT_EQ(allocations_when_warm([&] { layer.run(input, output); }), 0);
}

TEST_P(LayerCall, ConvAllocatesNothing) {
  const std::vector<u8> input(9 * 9 * 16);
  std::vector<u8> output(input.size());
  for (const int groups : {1, 4, 16}) {
    for (const bool transposed : {false, true}) {
      const Conv layer({.in_channels = 16,
                        .out_channels = 16,
                        .kernel = {3, 3},
                        .padding = {1, 1},
                        .groups = groups,
                        .transposed = transposed,
                        .input = {1},
                        .output = {1}},
                       std::vector<float>(16 * 9 * 16 / groups, 1));
      EXPECT_EQ(allocations_when_warm([&] { layer.run(input, {9, 9}, output); }), 0) << groups;
    }
  }
}

}  // namespace
}  // namespace briskgemm::test
