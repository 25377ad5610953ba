#pragma once

namespace briskgemm {

struct ArmFeatures {
  bool neon = false;
  bool sve = false;
  bool sve2 = false;
};

// What the system says that an Arm CPU offers. All are false on other CPUs.
ArmFeatures arm_features();

}  // namespace briskgemm
