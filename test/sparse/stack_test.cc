// A call may use 32 KiB of stack, and a sparse stage runs on top of the engine's 20 KiB.
#include <gtest/gtest.h>
#include <pthread.h>
#include <algorithm>
#include <functional>

#include "os/child.h"
#include "sparse/sparse_oracle.h"
#include "support/each_target.h"
#include "support/guarded_buffer.h"

namespace briskgemm::test {
namespace {

using SparseStack = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(SparseStack);

// Runs `call` on a painted stack, and sees how much of the paint is gone.
std::ptrdiff_t stack_bytes_used(const std::function<void()>& call) {
  constexpr std::uint8_t kPaint = 0xa5;
  const GuardedBuffer<std::uint8_t> stack(1 << 20);
  stack.fill(kPaint);
  const std::uint8_t* top = nullptr;
  std::function<void()> body = [&] {
    top = static_cast<const std::uint8_t*>(__builtin_frame_address(0));
    call();
  };
  const auto start = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_t thread{};
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack.data(), stack.size());
  EXPECT_EQ(pthread_create(&thread, &attributes, start, &body), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  return top - std::find_if(stack.begin(), stack.end(), [](auto byte) { return byte != kPaint; });
}

TEST_P(SparseStack, ProductsUseUnder12KiB) {
  if (kSanitized) GTEST_SKIP() << "sanitizers need large stacks";
  Random random;
  const fbgemm::conv_param_t<2> conv(1, 16, 40, {12, 12}, 1, {3, 3}, {1, 1}, {1, 1, 1, 1});
  const std::vector<std::uint8_t> a(144 * 144);
  std::vector<std::int32_t> c(144 * 40);
  for (const int entries : {3, 2000}) {
    const auto matrix = random_sparse(random, 144, 40, entries);
    const auto filters = random_sparse(random, conv, entries);
    const auto products = [&] {
      for (const int rows : {1, 12, 30, 144}) {
        matrix.SpMDM({0, rows, 0, 40}, a.data(), 144, true, c.data(), 40);
        filters.SparseConv(conv, {0, rows, 0, 40}, a.data(), 0, true, c.data(), 40);
      }
    };
    EXPECT_LT(stack_bytes_used(products), 12 << 10) << entries << " entries";
  }
}

}  // namespace
}  // namespace briskgemm::test
