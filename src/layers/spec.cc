#include "layers/spec.h"

#include <cmath>
#include <utility>

#include "base/check.h"
#include "briskgemm/detail/int8_weights.h"
#include "kernel/dot.h"

namespace briskgemm::detail {
namespace {

// Keeps every size in bytes far from overflow.
constexpr i64 kMostWeights = i64{1} << 40;

constexpr std::array<const char*, 6> kWeightTypeNames = {"kInt8",    "kFloat16",    "kBfloat16",
                                                         "kFloat32", "kInt4Blocks", "kInt8Blocks"};

void check_types(const char* where, const LayerSpec& spec) {
  check_between(where, "the input type", spec.input_element, spec.is_conv() ? 1 : 0, 2);
  const bool floats = spec.input_type() == Element::kFloat;
  check_between(where, "the output type", spec.output_element, 0, floats ? 0 : 2);
  check_between(where, "weight_type", spec.weight_code, 0, std::ssize(kWeightTypeNames) - 1);
  if (!floats && spec.weight_type() != WeightType::kInt8) {
    fail(where, ": weight_type is ", name_of(spec.weight_type()), ", but byte input needs kInt8");
  }
  check_quantization(where, "input", spec.input, spec.input_type());
  check_quantization(where, "output", spec.output, spec.output_type());
  if (is_given(spec.residual)) {
    check_quantization(where, "residual", spec.residual, spec.output_type());
  }
}

void check_geometry(const char* where, const LayerSpec& spec) {
  const bool conv = spec.is_conv();
  check_at_least(where, conv ? "in_channels" : "in_features", spec.in_channels, 1);
  check_at_least(where, conv ? "out_channels" : "out_features", spec.out_channels, 1);
  check_between(where, "groups", spec.groups, 1, conv ? spec.in_channels : 1);
  if (spec.in_channels % spec.groups != 0 || spec.out_channels % spec.groups != 0) {
    fail(where, ": groups is ", spec.groups, ", but must divide in_channels = ", spec.in_channels,
         " and out_channels = ", spec.out_channels);
  }
  check_between(where, "transposed", spec.transposed, 0, conv ? 1 : 0);
  for (int d = 0; d < 3; ++d) {
    const LayerSpec::Axis& axis = spec.axes[d];
    if (d < 3 - spec.dimensions && axis != LayerSpec::Axis{})
      fail(where, ": axis ", d, " is not in use");
    if (spec.transposed == 0 && axis.output_pad != 0) {
      fail(where, ": output_padding is ", axis.output_pad, ", but the layer is not transposed");
    }
  }
  spec.shape().check(where);
  if (spec.input_type() != Element::kFloat) {
    check_between(where, conv ? "the number of weights of an output channel" : "in_features",
                  spec.depth(), 1, kMaxDepth);
  }
  check_between(where, "the number of weights", i64{spec.depth()} * spec.out_channels, 1,
                kMostWeights);
}

void check_activation(const char* where, const LayerSpec& spec) {
  check_between(where, "activation.function", spec.function_code, 0,
                static_cast<int>(ActivationFunction::kLeakyRelu));
  if (!(spec.min <= spec.max)) {
    fail(where, ": activation.min is ", spec.min, ", and activation.max is ", spec.max);
  }
  if (!std::isfinite(spec.slope)) {
    fail(where, ": activation.slope is ", spec.slope, ", but must be finite");
  }
  if (spec.slope != 0 && spec.function() != ActivationFunction::kLeakyRelu) {
    fail(where, ": activation.slope is ", spec.slope, ", but only kLeakyRelu has a slope");
  }
}

// Only a damaged file fails these checks.
void check_layout(const char* where, const LayerSpec& spec) {
  const bool float_input = spec.input_type() == Element::kFloat;
  const bool may_have_blocks =
      spec.asks_for_blocks() || (float_input && spec.weight_type() == WeightType::kInt8);
  check_between(where, "the block size in 32s", spec.block_chunks, spec.asks_for_blocks() ? 1 : 0,
                may_have_blocks ? ceil_div(spec.in_channels, kChunkDepth) : 0);

  const auto check_flag = [&](const char* name, u8 flag, bool allowed) {
    check_between(where, name, flag, 0, allowed ? 1 : 0);
  };
  const bool blocks = spec.weight_layout() == WeightLayout::kBlocks;
  const bool by_row = float_input && spec.weight_layout() == WeightLayout::kInt8;
  check_flag("the flag for float scales", spec.float_scales, blocks);
  check_flag("the flag for zero points", spec.zero_points, blocks || !float_input);
  check_flag("the flag for rotation", spec.rotated, by_row);
  check_flag("the flag for no bias", spec.omits_bias, true);
  if (by_row) check_between(where, "in_features", spec.in_channels, 1, kMaxDepth);
}

}  // namespace

const char* name_of(WeightType type) { return kWeightTypeNames.at(std::to_underlying(type)); }

void check_quantization(const char* where, const char* name, Quantization quantization,
                        Element element) {
  const auto [scale, zero_point] = quantization;
  if (element == Element::kFloat) {
    if (!is_given(quantization)) return;
    fail(where, ": ", name, " has scale ", scale, " and zero point ", zero_point,
         ", but floats take no quantization");
  }
  if (!std::isfinite(scale) || scale <= 0) {
    fail(where, ": ", name, ".scale is ", scale, ", but bytes need a finite, positive scale");
  }
  const auto [least, most] = range_of(element);
  if (zero_point < least || zero_point > most) {
    fail(where, ": ", name, ".zero_point is ", zero_point, ", but must be from ", least, " to ",
         most);
  }
}

void check_channel_scale(const char* where, i64 channel, float scale) {
  if (!std::isfinite(scale) || scale < 0) {
    fail(where, ": scales[", channel, "] is ", scale, ", but must be finite and not negative");
  }
}

void LayerSpec::check_options(const char* where) const {
  check_between(where, "the number of dimensions", dimensions, 0, 3);
  check_types(where, *this);
  check_geometry(where, *this);
  check_activation(where, *this);
}

void LayerSpec::check(const char* where) const {
  check_options(where);
  check_layout(where, *this);
}

ConvShape LayerSpec::shape() const {
  ConvShape result{0, in_channels, out_channels, groups, transposed != 0, {}};
  for (int d = 0; d < 3; ++d) {
    const LayerSpec::Axis& a = axes[d];
    result.axes[d] = {1, a.kernel, a.stride, a.dilation, a.pad_before, a.pad_after, a.output_pad};
  }
  return result;
}

}  // namespace briskgemm::detail
