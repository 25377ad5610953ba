// Checks that two layers can share one pass over their input.
#include <string>

#include "base/check.h"
#include "layers/layer.h"

namespace briskgemm::detail {
namespace {

// Names all that decides how the input is prepared. The size and the scales of blocks don't.
std::string describe_weights(const LayerSpec& spec) {
  if (spec.weight_layout() != WeightLayout::kBlocks) {
    return std::string(spec.rotated != 0 ? "rotated " : "") + name_of(spec.weight_type());
  }
  const BlockFormat format = block_shape(spec).format;
  return std::to_string(format.bits()) + "-bit integers " +
         (format.zero_points ? "with" : "without") + " zero points";
}

}  // namespace

void check_gated(const Layer& gate, const Layer& up) {
  const auto check_same = [](const char* name, const auto& of_gate, const auto& of_up) {
    if (of_gate != of_up) {
      fail("GatedLinear: ", name, " must agree, but gate has ", of_gate, " and up has ", of_up);
    }
  };
  const LayerSpec& gate_spec = gate.image.spec;
  const LayerSpec& up_spec = up.image.spec;
  check_same("in_features", gate_spec.in_channels, up_spec.in_channels);
  check_same("out_features", gate_spec.out_channels, up_spec.out_channels);
  check_same("the kind of weights", describe_weights(gate_spec), describe_weights(up_spec));
}

}  // namespace briskgemm::detail
