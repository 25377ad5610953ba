#include "sparse/avoid_overflow.h"

#include <type_traits>

#include "base/check.h"
#include "fbgemm/QuantizationHelpers.h"

namespace fbgemm {
inline namespace brisk {
namespace {

using briskgemm::check_at_least;
using briskgemm::check_not_null;
using briskgemm::fail;
using briskgemm::i64;

constexpr const char* kAvoidOverflow = "avoidOverflow";

void check_quantized(int n, int k, const float* b, i64 ldb) {
  for (int row = 0; row < k; ++row) {
    for (int j = 0; j < n; ++j) {
      const float weight = b[row * ldb + j];
      if (weight >= -128 && weight <= 127) continue;
      fail(kAvoidOverflow, ": B[", row, "][", j, "] is ", weight, ", but must be from -128 to 127");
    }
  }
}

}  // namespace

template <typename T>
void avoidOverflow(int m, int n, int k, const std::uint8_t* A, int lda, T* B, int ldb) {
  check_at_least(kAvoidOverflow, "m", m, 0);
  check_at_least(kAvoidOverflow, "n", n, 0);
  check_at_least(kAvoidOverflow, "k", k, 0);
  check_at_least(kAvoidOverflow, "lda", lda, k);
  check_at_least(kAvoidOverflow, "ldb", ldb, n);
  if (m == 0 || n == 0 || k == 0) return;
  check_not_null(kAvoidOverflow, "A", A);
  check_not_null(kAvoidOverflow, "B", B);
  if constexpr (std::is_same_v<T, float>) check_quantized(n, k, B, ldb);
  briskgemm::avoid_overflow(m, n, k, A, lda, B, ldb);
}

template void avoidOverflow(int, int, int, const std::uint8_t*, int, std::int8_t*, int);
template void avoidOverflow(int, int, int, const std::uint8_t*, int, float*, int);

}  // namespace brisk
}  // namespace fbgemm
