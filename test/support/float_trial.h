// cblas_gemm_compute with any type of weights, against one fma chain for each output.
#pragma once

#include <array>

#include "support/trial.h"

namespace briskgemm::test {

enum class WeightType : u8 { kFp16, kBf16, kFp32 };
inline constexpr std::array kWeightTypes = {WeightType::kFp16, WeightType::kBf16,
                                            WeightType::kFp32};

struct FloatCase {
  int m = 13;
  int n = 37;
  int k = 29;
  WeightType type = WeightType::kFp16;
  float alpha = 1;
  float beta = 0;  // If 0, C starts as NaN.
  bool transpose_b = false;
  int brow = 512;
  // If 16 or 32, the test lays the weights out itself with this bcol, and the matrix borrows them.
  int borrowed_bcol = 0;
  Guard guard = Guard::kBehind;
};

TrialPtr float_trial(const FloatCase& gemm);

}  // namespace briskgemm::test
