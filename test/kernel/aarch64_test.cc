// What AArch64 asks of generated code besides its results.
#include <gtest/gtest.h>

#ifdef __aarch64__
#include <asm/hwcap.h>
#include <sys/auxv.h>
#include <csignal>
#include <vector>

#include "kernel/backend.h"
#include "kernel/cache.h"
#include "os/arm_features.h"
#include "support/each_target.h"

namespace briskgemm::test {
namespace {

TEST(Aarch64, SupportsTheTargetsThatTheSystemReports) {
  const bool dot_products = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
  const bool i8mm = (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0;
  EXPECT_TRUE(cpu_supports(Target::kNeon));
  EXPECT_EQ(cpu_supports(Target::kNeonDot), dot_products);
  EXPECT_EQ(cpu_supports(Target::kNeonI8mm), dot_products && i8mm);
  EXPECT_EQ(arm_features().branch_targets, (getauxval(AT_HWCAP2) & HWCAP2_BTI) != 0);
}

// A product of no depth, whose tile takes nearly all vector registers and stores zeros.
class ZeroTile {
 public:
  static constexpr int kRows = 6;

  ZeroTile() : c(kRows * kPanelColumns, 1.0F) {
    for (int i = 0; i < kRows; ++i) rows_[i] = i * kPanelColumns * 4;
    args.a_rows = args.c_rows = rows_;
    args.c = reinterpret_cast<u8*>(c.data());
  }

  std::vector<float> c;
  KernelArgs args{};
  const Launch launch{.key = {AccessKey{.target = Target::kNeon, .dot = Dot::kFloat32},
                              TileKey{.columns = kPanelColumns, .rows = kRows},
                              EpilogueKey{.output = Output::kFloat}},
                      .rows = kRows,
                      .tall_rows = kRows,
                      .blocks = 1,
                      .block_columns = kPanelColumns};

 private:
  i64 rows_[kRows];
};

TEST(Aarch64, AKernelPreservesItsCallersVectors) {
  ZeroTile tile;
  const Kernel kernel = find_kernel(tile.launch.key);
  // Values that live across a call are kept in d8 to d15.
  double kept[8] = {1, 2, 3, 4, 5, 6, 7, 8};
  const auto in_registers = [&] {
    asm volatile(""
                 : "+w"(kept[0]), "+w"(kept[1]), "+w"(kept[2]), "+w"(kept[3]), "+w"(kept[4]),
                   "+w"(kept[5]), "+w"(kept[6]), "+w"(kept[7]));
  };
  in_registers();
  kernel(tile.args, tile.launch);
  in_registers();
  EXPECT_EQ((std::vector{kept[0], kept[1], kept[2], kept[3], kept[4], kept[5], kept[6], kept[7]}),
            (std::vector<double>{1, 2, 3, 4, 5, 6, 7, 8}));
  EXPECT_EQ(tile.c, std::vector(tile.c.size(), 0.0F));
}

TEST(Aarch64DeathTest, ACallCanEnterAKernelOnlyAtItsStart) {
  if (!arm_features().branch_targets) GTEST_SKIP() << "this CPU lacks BTI";
  ZeroTile tile;
  const Kernel kernel = find_kernel(tile.launch.key);
  kernel(tile.args, tile.launch);
  // The first instruction does nothing but allow that.
  const auto second = reinterpret_cast<Kernel>(reinterpret_cast<std::uintptr_t>(kernel) + 4);
  EXPECT_EXIT(second(tile.args, tile.launch), testing::KilledBySignal(SIGILL), "");
}

}  // namespace
}  // namespace briskgemm::test
#else
TEST(Aarch64, GeneratedCode) { GTEST_SKIP() << "this is another architecture"; }
#endif
