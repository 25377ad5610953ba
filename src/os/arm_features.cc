#include "os/arm_features.h"

#ifdef __aarch64__
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

namespace briskgemm {

ArmFeatures arm_features() {
#ifdef __aarch64__
  return {.neon = (getauxval(AT_HWCAP) & HWCAP_ASIMD) != 0,
          .sve = (getauxval(AT_HWCAP) & HWCAP_SVE) != 0,
          .sve2 = (getauxval(AT_HWCAP2) & HWCAP2_SVE2) != 0};
#else
  return {};
#endif
}

}  // namespace briskgemm
