// BriskGEMM in a shared object that doesn't need PyTorch, so that it can be loaded before or after.
#include <sstream>
#include <string>
#include <vector>

#include "briskgemm/linear.h"
#include "briskgemm/target.h"
#include "fbgemm/Utils.h"

// What BriskGEMM detects, partly through names that PyTorch's FBGEMM also has, and one result.
extern "C" const char* briskgemm_findings() {
  const std::vector<float> weights = {1, -2, 3, 4, 5, -6};
  const std::vector<float> input = {0.25F, 0.5F, -1};
  std::vector<float> output(2);
  briskgemm::Linear<float>({.in_features = 3, .out_features = 2}, weights).run(input, output);

  std::ostringstream text;
  text << briskgemm::target_name(briskgemm::active_path().target) << ' '
       << static_cast<int>(fbgemm::fbgemmInstructionSet()) << ' ' << fbgemm::fbgemmHasAvx2Support()
       << fbgemm::fbgemmHasAvx512Support() << fbgemm::fbgemmHasAvx512VnniSupport() << ' '
       << std::hexfloat << output[0] << ' ' << output[1];
  static const std::string findings = text.str();
  return findings.c_str();
}
