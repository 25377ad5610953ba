// A CPU with AVX-512 runs either encoding of VNNI, and qemu runs neither, so only bytes can tell.
#include <gtest/gtest.h>

#include "kernel/x86/generator.h"

namespace briskgemm::test {
namespace {

#ifdef __x86_64__
struct Encodings {
  int vex = 0;
  int evex = 0;
};

// Counts vpdpbusd: opcode 0x50 in map 0F38, behind either prefix.
Encodings count_vnni(KernelKey key) {
  const std::vector<u8> code = x86::generate(key);
  Encodings found;
  for (std::size_t i = 0; i + 4 < code.size(); ++i) {
    found.vex += code[i] == 0xc4 && (code[i + 1] & 0x1f) == 2 && code[i + 3] == 0x50;
    found.evex += code[i] == 0x62 && (code[i + 1] & 0x0f) == 2 && code[i + 4] == 0x50;
  }
  return found;
}

TEST(Encoding, AvxVnniUsesNoAvx512Prefix) {
  for (const Reading reading :
       {Reading::kShared, Reading::kOwnLane, Reading::kOwnLaneSummed, Reading::kAlongDepth,
        Reading::kSlidingRows, Reading::kSlidingGroups}) {
    KernelKey key{.access = AccessKey{.target = Target::kAvxVnni,
                                      .reading = reading,
                                      .filter_columns = 3,
                                      .filter_stride = 1,
                                      .last_lines = reading == Reading::kSlidingRows},
                  .tile = {.columns = 16, .rows = 3},
                  .epilogue = EpilogueKey{}};
    if (reading == Reading::kAlongDepth) key.tile.columns = 2;
    const Encodings narrow = count_vnni(key);
    EXPECT_GT(narrow.vex, 0);
    EXPECT_EQ(narrow.evex, 0);
    key.access.target = Target::kAvx512VnniYmm;
    EXPECT_EQ(count_vnni(key).evex + count_vnni(key).vex, narrow.vex);
  }
}
#else
TEST(Encoding, AvxVnniUsesNoAvx512Prefix) { GTEST_SKIP() << "no code is generated here"; }
#endif

}  // namespace
}  // namespace briskgemm::test
