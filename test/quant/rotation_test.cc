#include "quant/rotation.h"

#include <cmath>
#include <numeric>

#include "base/checksum.h"
#include "kernel/target.h"
#include "support/each_target.h"
#include "support/guarded_buffer.h"
#include "support/random.h"

namespace briskgemm::test {
namespace {

using Rotating = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(Rotating);

std::vector<float> rotated(const std::vector<float>& row, Target target = selected_target()) {
  const GuardedBuffer<float> from(row, Guard::kBehind);
  const GuardedBuffer<float> to(row.size(), Guard::kBehind);
  simd_ops<RotationOps>(target).rotate(from.data(), to.data(), std::ssize(row));
  return to.to_vector();
}

double dot(const std::vector<float>& a, const std::vector<float>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

TEST_P(Rotating, KeepsProductsAndCanBeUndone) {
  Random random;
  for (int count = 0; count <= 9000; count += count < 600 ? 1 : 211) {
    const std::vector<float> a = random.values(count, -1.0F, 1.0F);
    const std::vector<float> b = random.values(count, -1.0F, 1.0F);
    std::vector<float> result = rotated(a);
    ASSERT_EQ(result, rotated(a, Target::kPortable)) << count;
    ASSERT_NEAR(dot(result, rotated(b)), dot(a, b), 1e-4) << count;
    simd_ops<RotationOps>().rotate_back(result.data(), count);
    for (int i = 0; i < count; ++i) ASSERT_NEAR(result[i], a[i], 1e-5) << count;
  }
}

TEST_P(Rotating, SpreadsAnOutlierWhereverItIs) {
  for (const int count : {64, 65, 100, 128, 200, 256, 576, 601}) {
    for (int place = 0; place < count; ++place) {
      std::vector<float> row(count);
      row[place] = 1;
      for (const float value : rotated(row)) ASSERT_LE(std::abs(value), 0.5F) << count;
    }
  }
}

TEST_P(Rotating, SpreadsEnergyOverALongRow) {
  for (const int count : {1024, 2560, 4096, 4864}) {
    std::vector<float> one_span(count);
    std::fill_n(one_span.begin(), 200, 1);
    for (const std::vector<float>& row : {one_span, std::vector<float>(count, 1)}) {
      const double typical = std::sqrt(dot(row, row) / count);
      for (const float value : rotated(row)) ASSERT_LE(std::abs(value), 5 * typical) << count;
    }
  }
}

// Saved layers hold rotated weights.
TEST_P(Rotating, NeverChanges) {
  Random random(7);
  std::vector<float> all;
  for (const int count : {32, 33, 63, 64, 100, 128, 256, 500, 1030, 2100, 4200}) {
    const std::vector<float> row = rotated(random.values(count, -1.0F, 1.0F));
    all.insert(all.end(), row.begin(), row.end());
  }
  EXPECT_EQ(checksum(reinterpret_cast<const u8*>(all.data()), std::ssize(all) / 8 * 32),
            10473317291724696807U);
}

}  // namespace
}  // namespace briskgemm::test
