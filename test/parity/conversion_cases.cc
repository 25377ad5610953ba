#include <fbgemm/FbgemmConvert.h>
#include <vector>

#include "parity/parity.h"

namespace {

PARITY_CASE(float_to_half) {
  const int size = trial.choose("size", 0, 100);
  const bool clip = trial.choose_flag("clip");
  const std::vector<float> floats = trial.random.values<float>(size, -1e5F, 1e5F);
  std::vector<fbgemm::float16> halves(size);
  fbgemm::FloatToFloat16_simd(floats.data(), halves.data(), size, clip);
  trial.record(halves);
}

}  // namespace
