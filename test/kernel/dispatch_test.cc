// Which target runs. CI also runs these on emulated older CPUs, where a newer instruction traps.
#include <gtest/gtest.h>

#include "briskgemm/target.h"
#include "fbgemm/Fbgemm.h"
#include "support/each_target.h"
#include "support/entry_points.h"

namespace briskgemm::test {
namespace {

using fbgemm::inst_set_t;

constexpr std::array<std::pair<inst_set_t, Target>, 5> kForcible = {
    {{inst_set_t::avx2, Target::kAvx2},
     {inst_set_t::avx512, Target::kAvx512},
     {inst_set_t::avx512_ymm, Target::kAvx512Ymm},
     {inst_set_t::avx512_vnni, Target::kAvx512Vnni},
     {inst_set_t::avx512_vnni_ymm, Target::kAvx512VnniYmm}}};

using DispatchTo = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(DispatchTo);

TEST_P(DispatchTo, RunsEveryKindOfKernel) {
  EXPECT_TRUE(all_are_right(every_entry_point()));
  // A failure to generate code must not hide behind the portable kernels.
  EXPECT_EQ(active_path().target, GetParam());
  EXPECT_STREQ(active_path().reason, "forced by the program");
}

TEST(Dispatch, RunsEveryKindOfKernelUnforced) { EXPECT_TRUE(all_are_right(every_entry_point(1))); }

TEST_P(DispatchTo, WeightsPackedForAnyOtherTarget) {
  for (const TrialPtr& trial : every_entry_point()) {
    force_target(GetParam());
    trial->pack();
    for (const Target target : {Target::kPortable, Target::kAvx2, Target::kAvx512Vnni,
                                Target::kNeon, Target::kNeonI8mm}) {
      force_target(target);
      trial->output().reset();
      trial->run(0, 1);
      ASSERT_TRUE(trial->output().is_right()) << target_name(target) << ": " << trial->describe();
    }
  }
}

TEST_P(DispatchTo, LeavesHardwareFactsAlone) {
  EXPECT_TRUE(fbgemm::fbgemmSupportedCPU());
#ifdef __x86_64__
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  EXPECT_EQ(fbgemm::fbgemmHasAvx2Support(), __builtin_cpu_supports("avx2") != 0);
  EXPECT_EQ(fbgemm::fbgemmHasAvx512Support(), avx512);
  EXPECT_EQ(fbgemm::fbgemmHasAvx512VnniSupport(), avx512 && __builtin_cpu_supports("avx512vnni"));
#else
  EXPECT_FALSE(fbgemm::fbgemmHasAvx2Support());
  EXPECT_TRUE(fbgemm::fbgemmHasArmNeonSupport());
#endif
}

TEST(Dispatch, ForcingWorksOrIsIgnored) {
  const Target unforced = active_path().target;
  for (const auto& [isa, target] : kForcible) {
    force_target(Target::kPortable);
    fbgemm::fbgemmForceIsa(isa);
    EXPECT_EQ(active_path().target, cpu_supports(target) ? target : Target::kPortable);
    EXPECT_EQ(fbgemm::fbgemmInstructionSet(), cpu_supports(target) ? isa : inst_set_t::anyarch);
    const bool wide = target == Target::kAvx512 || target == Target::kAvx512Vnni;
    EXPECT_EQ(fbgemm::isZmm(isa), wide);
    EXPECT_EQ(fbgemm::isYmm(isa), !wide);
  }
  force_target(Target::kPortable);
  fbgemm::fbgemmForceIsa(inst_set_t::sve);
  EXPECT_EQ(active_path().target, Target::kPortable);
  fbgemm::fbgemmForceIsa(inst_set_t::anyarch);
  EXPECT_EQ(active_path().target, unforced);
}

TEST(Partition1D, GivesEqualChunksClippedToTheTotal) {
  const auto chunk = [](int id, int threads, i64 total) {
    std::pair<i64, i64> range;
    fbgemm::fbgemmPartition1D(id, threads, total, range.first, range.second);
    return range;
  };
  using Range = std::pair<i64, i64>;
  EXPECT_EQ(chunk(0, 4, 9), Range(0, 3));
  EXPECT_EQ(chunk(2, 4, 9), Range(6, 9));
  EXPECT_EQ(chunk(3, 4, 9), Range(9, 9));
  EXPECT_EQ(chunk(7, 8, 2), Range(2, 2));
  EXPECT_EQ(chunk(0, 1, 0), Range(0, 0));
  EXPECT_EQ(chunk(1, 2, INT64_MAX), Range(i64{1} << 62, INT64_MAX));
  EXPECT_THROW(chunk(2, 2, 9), std::invalid_argument);
  EXPECT_THROW(chunk(0, 0, 9), std::invalid_argument);
  EXPECT_THROW(chunk(0, 1, -1), std::invalid_argument);
}

}  // namespace
}  // namespace briskgemm::test
