// FBGEMM's view of our targets.
#include <utility>

#include "fbgemm/Utils.h"
#include "kernel/target.h"
#include "os/arm_features.h"
#include "simd/cpu_features.h"

namespace fbgemm {
inline namespace brisk {
namespace {

using briskgemm::cpu_supports;
using briskgemm::Target;

// In the order of Target. FBGEMM has no name for NEON.
constexpr std::array kSets = {inst_set_t::anyarch,     inst_set_t::avx2,
                              inst_set_t::avx2,        inst_set_t::avx512_ymm,
                              inst_set_t::avx512,      inst_set_t::avx512_vnni_ymm,
                              inst_set_t::avx512_vnni, inst_set_t::anyarch,
                              inst_set_t::anyarch,     inst_set_t::anyarch};
static_assert(kSets.size() == briskgemm::kAllTargets.size());

}  // namespace

bool fbgemmSupportedCPU() { return true; }
bool fbgemmHasAvx2Support() { return cpu_supports(Target::kAvx2); }
bool fbgemmHasAvx512Support() { return cpu_supports(Target::kAvx512); }
bool fbgemmHasAvx512VnniSupport() { return cpu_supports(Target::kAvx512Vnni); }
bool fbgemmHasAvx512Bf16Support() { return briskgemm::cpu_has_avx512_bf16(); }
bool fbgemmHasArmNeonSupport() { return briskgemm::arm_features().neon; }
bool fbgemmHasArmSveSupport() { return briskgemm::arm_features().sve; }
bool fbgemmHasArmSve2Support() { return briskgemm::arm_features().sve2; }
bool fbgemmIsIntelXeonD() { return briskgemm::cpu_is_xeon_d(); }

inst_set_t fbgemmInstructionSet() {
  return kSets[static_cast<int>(briskgemm::active_path().target)];
}

void fbgemmForceIsa(inst_set_t isa) {
  if (isa == inst_set_t::anyarch) return briskgemm::force_target(std::nullopt);
  for (const Target target : briskgemm::kAllTargets) {
    if (kSets[std::to_underlying(target)] == isa) return briskgemm::force_target(target);
  }
}

bool isZmm(inst_set_t isa) { return isa == inst_set_t::avx512 || isa == inst_set_t::avx512_vnni; }

bool isYmm(inst_set_t isa) {
  return isa == inst_set_t::avx2 || isa == inst_set_t::avx512_ymm ||
         isa == inst_set_t::avx512_vnni_ymm;
}

}  // namespace brisk
}  // namespace fbgemm
