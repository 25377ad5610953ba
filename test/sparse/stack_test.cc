// A call may use 32 KiB of stack, and a sparse stage runs on top of the engine's 20 KiB.
#include <gtest/gtest.h>

#include "os/child.h"
#include "sparse/sparse_oracle.h"
#include "support/each_target.h"

namespace briskgemm::test {
namespace {

using SparseStack = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(SparseStack);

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
    EXPECT_LT(stack_bytes_of(products), 12 << 10) << entries << " entries";
  }
}

}  // namespace
}  // namespace briskgemm::test
