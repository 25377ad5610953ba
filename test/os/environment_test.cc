// FBGEMM_ENABLE_INSTRUCTIONS is read once, so each value needs a process of its own.
#include <gtest/gtest.h>

#include "briskgemm/target.h"
#include "fbgemm/Utils.h"
#include "os/child.h"
#include "support/each_target.h"

namespace briskgemm::test {
namespace {

void set_instructions(const char* value) { set_environment("FBGEMM_ENABLE_INSTRUCTIONS", value); }

Target best_target() {
  Target best = Target::kPortable;
  for (const Target target : kAllTargets) best = cpu_supports(target) ? target : best;
  return best;
}

TEST(DispatchByEnvironment, NamesATargetInAnyCase) {
  using enum Target;
  for (const auto& named : {std::pair{"PORTABLE", kPortable},
                            {"avx2", kAvx2},
                            {"AVX2_VNNI", kAvxVnni},
                            {"Avx512", kAvx512},
                            {"AVX512_256", kAvx512Ymm},
                            {"avx512_e1", kAvx512Vnni},
                            {"AVX512_E1_256", kAvx512VnniYmm},
                            {"neon", kNeon},
                            {"NEON_DOT", kNeonDot},
                            {"Neon_I8mm", kNeonI8mm}}) {
    in_child([&] {
      set_instructions(named.first);
      const ActivePath path = active_path();
      const bool supported = cpu_supports(named.second);
      EXPECT_EQ(path.target, supported ? named.second : best_target()) << named.first;
      EXPECT_STREQ(path.reason, supported ? "set by FBGEMM_ENABLE_INSTRUCTIONS"
                                          : "the best that this CPU supports");
    });
  }
}

TEST(DispatchByEnvironment, IgnoresAnythingElse) {
  for (const char* value : {"", "AVX", "AVX2 ", "AVX512_E2"}) {
    in_child([&] {
      set_instructions(value);
      EXPECT_EQ(active_path().target, best_target()) << value;
    });
  }
}

TEST(DispatchByEnvironment, IsReadOnceAndYieldsToForcing) {
  in_child([] {
    set_instructions("PORTABLE");
    EXPECT_EQ(fbgemm::fbgemmInstructionSet(), fbgemm::inst_set_t::anyarch);
    set_instructions("AVX2");
    force_target(best_target());
    EXPECT_EQ(active_path().target, best_target());
    force_target(std::nullopt);
    EXPECT_EQ(active_path().target, Target::kPortable);
  });
}

}  // namespace
}  // namespace briskgemm::test
