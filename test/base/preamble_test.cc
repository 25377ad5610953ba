#include "base/preamble.h"

#include <gtest/gtest.h>
#include <cstring>
#include <string>
#include <vector>

#include "support/refusal.h"

namespace briskgemm::test {
namespace {

constexpr SavedFormat kFormat = {.magic = {'E', 'X', 'A', 'M', 'P', 'L', 'E', 'S'},
                                 .noun = "example",
                                 .newest_version = 2,
                                 .least_bytes = 64};

std::vector<u8> saved(u64 version, int size) {
  std::vector<u8> bytes(size, 7);
  write_preamble(kFormat, version, bytes);
  return bytes;
}

TEST(Preamble, EveryVersionUpToTheNewestIsRead) {
  EXPECT_EQ(verify_preamble("open", kFormat, saved(1, 64)), 1U);
  EXPECT_EQ(verify_preamble("open", kFormat, saved(2, 96)), 2U);
  EXPECT_TRUE(refuses([] { verify_preamble("open", kFormat, saved(0, 64)); }, {"version is 0"}));
  EXPECT_TRUE(refuses([] { verify_preamble("open", kFormat, saved(3, 64)); },
                      {"open: ", "version is 3", "reads 1 to 2"}));
}

TEST(Preamble, TellsWhereTheNextObjectStarts) {
  std::vector<u8> bytes = saved(1, 96);
  const std::vector<u8> second = saved(2, 64);
  bytes.insert(bytes.end(), second.begin(), second.end());
  EXPECT_EQ(first_object_bytes("open", kFormat, bytes), 96);
  EXPECT_EQ(first_object_bytes("open", kFormat, {&bytes[96], 64}), 64);
  EXPECT_TRUE(refuses([&] { verify_preamble("open", kFormat, bytes); },
                      {"160 bytes", "example was saved as 96"}));
}

TEST(Preamble, AnImpossibleSizeOfTheFirstObjectIsRefused) {
  for (const u64 size : {u64{0}, u64{32}, u64{65}, u64{128}, ~u64{31}}) {
    std::vector<u8> bytes = saved(1, 96);
    std::memcpy(&bytes[16], &size, sizeof size);
    EXPECT_TRUE(refuses([&] { first_object_bytes("open", kFormat, bytes); },
                        {"saved as " + std::to_string(size)}));
  }
}

}  // namespace
}  // namespace briskgemm::test
