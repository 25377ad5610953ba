// The sort, aligned memory, partitions, hardware facts and the accessors of convolution weights.
#include <gtest/gtest.h>
#include <algorithm>
#include <fstream>
#include <new>
#include <numeric>

#include "fbgemm/Fbgemm.h"
#include "os/child.h"
#include "support/guarded_buffer.h"
#include "support/random.h"
#include "support/refusal.h"

namespace briskgemm::test {
namespace {

template <class Key, class Value>
void check_sorts(Value (*value_of)(int)) {
  Random random;
  for (int round = 0; round < 120; ++round) {
    const int count = round < 40 ? round : random.between(40, 700);
    // Any of the bytes may be the same in all keys, and a few keys may differ in a single bit.
    std::uint64_t mask = 0;
    for (int byte = 0; byte < 8; ++byte) mask = mask << 8 | random.pick({0, 0, 0x80, 1, 0xff});
    const std::uint64_t shared = random.pick<std::uint64_t>({0, random.bits()});
    const Guard guard = random.pick({Guard::kBehind, Guard::kBefore});
    const GuardedBuffer<Key> keys(count, guard);
    const GuardedBuffer<Key> spare_keys(count, guard);
    const GuardedBuffer<Value> values(count, guard);
    const GuardedBuffer<Value> spare_values(count, guard);
    std::vector<std::pair<Key, Value>> expected;
    for (int i = 0; i < count; ++i) {
      keys[i] = static_cast<Key>((random.bits() & mask) ^ shared);
      values[i] = value_of(i);
      expected.emplace_back(keys[i], values[i]);
    }
    std::stable_sort(expected.begin(), expected.end(),
                     [](const auto& a, const auto& b) { return a.first < b.first; });
    // The bound and the flag are often wrong for these keys.
    const std::int64_t bound = random.pick<std::int64_t>({0, 255, std::numeric_limits<Key>::max()});
    const auto [sorted_keys, sorted_values] = fbgemm::radix_sort_parallel(
        keys.data(), values.data(), spare_keys.data(), spare_values.data(), count, bound,
        std::is_signed_v<Key> && random.one_in(2));
    for (int i = 0; i < count; ++i) {
      ASSERT_EQ(std::pair(sorted_keys[i], sorted_values[i]), expected[i]) << i << " of " << count;
    }
  }
}

TEST(RadixSort, IsStableWhateverItIsToldAboutTheKeys) {
  const auto same = +[](int i) { return i; };
  check_sorts<std::uint8_t>(same);
  check_sorts<std::int8_t>(same);
  check_sorts<std::int16_t>(same);
  check_sorts<std::int32_t>(+[](int i) { return std::pair(i, 0.5 * i); });
  check_sorts<std::int64_t>(same);
}

TEST(RadixSort, ReadsUnsignedKeysAsSignedIfTheyMayBeNegative) {
  std::uint8_t keys[4] = {1, 255};
  int values[4] = {};
  EXPECT_EQ(fbgemm::radix_sort_parallel(keys, values, keys + 2, values + 2, 2, 255, true).first[0],
            255);
  EXPECT_FALSE(fbgemm::is_radix_sort_accelerated_with_openmp());
}

TEST(RadixSort, RefusesBadBuffers) {
  int m[8] = {};
  const auto sort = fbgemm::radix_sort_parallel<int, int>;
  EXPECT_TRUE(refuses([&] { sort(m, m + 2, m + 4, m + 6, -1, 9, false); }, {"count is -1"}));
  EXPECT_TRUE(
      refuses([&] { sort(m, m + 2, nullptr, m + 6, 2, 9, false); }, {"tmp_key_buf is null"}));
  EXPECT_TRUE(
      refuses([&] { sort(m, m + 2, m + 4, m + 5, 2, 9, false); }, {"overlaps tmp_key_buf"}));
}

TEST(AlignedMemory, HasItsAlignment) {
  for (std::size_t align = 1; align <= 8192; align *= 2) {
    for (const std::size_t count : {0, 1, 1000}) {
      const auto memory = fbgemm::makeAlignedUniquePtr<double>(align, count);
      ASSERT_NE(memory, nullptr);
      EXPECT_EQ(reinterpret_cast<std::uintptr_t>(memory.get()) % align, 0U);
      std::fill_n(memory.get(), count, 1);
    }
  }
}

TEST(AlignedMemory, FailsAsAsked) {
  EXPECT_EQ(fbgemm::fbgemmAlignedAlloc(64, SIZE_MAX), nullptr);
  EXPECT_THROW(fbgemm::fbgemmAlignedAlloc(64, SIZE_MAX / 2 + 1, true), std::bad_alloc);
  EXPECT_THROW(fbgemm::makeAlignedUniquePtr<double>(64, SIZE_MAX / 8 + 2), std::bad_alloc);
  EXPECT_TRUE(refuses([] { fbgemm::fbgemmAlignedAlloc(48, 1); }, {"align is 48"}));
}

TEST(BlockedPartition, GivesWholeBlocksAndTheRestToTheLastId) {
  const auto share = [](int id, std::int64_t total, int block) {
    std::pair<std::int64_t, std::int64_t> range;
    fbgemm::fbgemmPartition1DBlocked(id, 3, total, block, range.first, range.second);
    return std::vector{range.first, range.second};
  };
  using Range = std::vector<std::int64_t>;
  EXPECT_EQ(share(0, 43, 10), (Range{0, 20}));
  EXPECT_EQ(share(1, 43, 10), (Range{20, 40}));
  EXPECT_EQ(share(2, 43, 10), (Range{40, 43}));
  EXPECT_EQ(share(0, 9, 10), (Range{0, 0}));
  EXPECT_EQ(share(2, INT64_MAX, 2).back(), INT64_MAX);
  EXPECT_TRUE(refuses([&] { share(0, 9, 0); }, {"block_size is 0"}));
  EXPECT_TRUE(refuses([&] { share(3, 9, 1); }, {"thread_id is 3"}));
}

static_assert(fbgemm::div_up(7, 4) == 2 && fbgemm::div_up(8, 4) == 2 &&
              fbgemm::div_up(-7, 4) == -1);
static_assert(fbgemm::div_up(INT64_MAX, 2) == INT64_MAX / 2 + 1 && fbgemm::round_up(7, 4) == 8);

TEST(HardwareFacts, AreWhatTheSystemLists) {
  if (emulated()) GTEST_SKIP() << "the list is that of the emulator's host";
  std::string listed;
  std::getline(std::ifstream("/proc/cpuinfo"), listed, '\0');
  if (listed.empty()) GTEST_SKIP() << "this system has no such list";
  std::replace(listed.begin(), listed.end(), '\n', ' ');
  const auto lists = [&](const char* word) { return listed.contains(word); };
  EXPECT_EQ(fbgemm::fbgemmHasAvx512Bf16Support(), lists(" avx512_bf16 "));
  EXPECT_EQ(fbgemm::fbgemmHasArmNeonSupport(), lists(" asimd "));
  EXPECT_EQ(fbgemm::fbgemmHasArmSveSupport(), lists(" sve "));
  EXPECT_EQ(fbgemm::fbgemmHasArmSve2Support(), lists(" sve2 "));
  EXPECT_EQ(fbgemm::fbgemmIsIntelXeonD(), lists("Xeon") && lists(" D-"));
}

TEST(ConvWeights, SayWhichConvolutionsTheyFit) {
  fbgemm::conv_param_t<2> conv(1, 2, 2, {5, 5}, 1, {3, 3}, {1, 1}, {1, 1, 1, 1});
  const std::vector<std::int8_t> plain(36);
  const fbgemm::PackWeightsForConv<2> weights(conv, plain.data());
  EXPECT_EQ(weights.getPackedWForDirectconv(), nullptr);
  conv.MB = 9;
  conv.IN_DIM = {7, 8};
  EXPECT_TRUE(weights.isPackingCompliant(conv));
  EXPECT_EQ(weights.mismatchingParams(conv), "");
  for (int* field : {&conv.IC, &conv.OC, &conv.G, &conv.K[1], &conv.stride[0], &conv.pad[3],
                     &conv.dilation[1]}) {
    ++*field;
    EXPECT_FALSE(weights.isPackingCompliant(conv));
    EXPECT_TRUE(weights.mismatchingParams(conv).contains(conv.shape().to_string()))
        << weights.mismatchingParams(conv);
    --*field;
  }
}

}  // namespace
}  // namespace briskgemm::test
