#pragma once

namespace briskgemm {

struct ArmFeatures {
  bool neon = false;
  bool dot_products = false;
  bool i8mm = false;
  bool branch_targets = false;  // BTI.
  bool sve = false;
  bool sve2 = false;
};

// What the system says that an Arm CPU offers. All are false on other CPUs.
#ifdef __aarch64__
ArmFeatures arm_features();  // The system's own file in this folder defines it.
#else
inline ArmFeatures arm_features() { return {}; }
#endif

}  // namespace briskgemm
