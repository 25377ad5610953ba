#include "base/partition.h"

#include <gtest/gtest.h>
#include <algorithm>
#include <limits>
#include <vector>

#include "fbgemm/Utils.h"
#include "support/random.h"

namespace briskgemm::test {
namespace {

// The largest share over the mean.
double imbalance(const Work& work, int threads) {
  i64 largest = 0;
  for (int id = 0; id < threads; ++id) {
    const Share share = partition(work, id, threads);
    largest = std::max(largest, share.rows.size() * share.panels.size());
  }
  return static_cast<double>(largest) * threads / static_cast<double>(work.rows * work.panels);
}

TEST(Partition, CoversEachCellOnce) {
  Random random;
  for (int trial = 0; trial < 300; ++trial) {
    const Work work{random.between(0, 60), random.between(0, 60), random.pick({0.5F, 4.0F})};
    const int threads = random.between(1, 130);
    std::vector<int> visits(work.rows * work.panels);
    for (int id = 0; id < threads; ++id) {
      const Share share = partition(work, id, threads);
      for (i64 i = share.rows.begin; i < share.rows.end; ++i) {
        for (i64 j = share.panels.begin; j < share.panels.end; ++j)
          ++visits.at(i * work.panels + j);
      }
    }
    ASSERT_EQ(visits, std::vector<int>(visits.size(), 1))
        << work.rows << " x " << work.panels << " on " << threads;
  }
}

TEST(Partition, BalancesOneRow) {
  for (const int threads : {2, 3, 7, 8, 32})
    EXPECT_LE(imbalance({1, 256, 0.5F}, threads), 1.1) << threads;
}

TEST(Partition, BalancesOneGroupMoreThanThreads) {
  for (const int threads : {2, 3, 4, 7, 16}) {
    EXPECT_LE(imbalance({1, (threads + 1) * 16, 0.5F}, threads), 1.1) << threads;
    EXPECT_LE(imbalance({400, threads + 1, 0.5F}, threads), 1.1) << threads;
  }
}

TEST(Partition, CutsWideOutputsBetweenCacheLines) {
  for (int id = 0; id < 3; ++id) EXPECT_EQ(partition({1, 250, 0.5F}, id, 3).panels.begin % 4, 0);
}

TEST(Partition, OneDimension) {
  const auto chunk = [](int id, int threads, i64 total) {
    std::pair<i64, i64> range;
    fbgemm::fbgemmPartition1D(id, threads, total, range.first, range.second);
    return range;
  };
  using Pair = std::pair<i64, i64>;
  constexpr i64 kMost = std::numeric_limits<i64>::max();
  EXPECT_EQ(chunk(1, 4, 9), Pair(3, 6));
  EXPECT_EQ(chunk(3, 4, 9), Pair(9, 9));
  EXPECT_EQ(chunk(1, 2, kMost), Pair(kMost / 2 + 1, kMost));
}

}  // namespace
}  // namespace briskgemm::test
