#include "layers/spec.h"

#include <algorithm>
#include <cmath>

#include "base/check.h"
#include "briskgemm/detail/int8_weights.h"
#include "layers/layer.h"

namespace briskgemm {

Dims::Dims(Span<const int> values) : size_(static_cast<int>(values.size())) {
  check_between("Dims", "the number of dimensions", static_cast<i64>(values.size()), 0, 3);
  std::copy(values.begin(), values.end(), values_.begin());
}

namespace detail {
namespace {

using Axis = LayerSpec::Axis;

// Keeps every size in bytes far from overflow.
constexpr i64 kMostWeights = i64{1} << 40;

// The lists of ConvOptions, each with the field that it fills. Of two that fill the same field, the
// later wins.
struct AxisOption {
  const char* name;
  Dims ConvOptions::*list;
  i32 Axis::*field;
  int least;
};

constexpr std::array<AxisOption, 7> kAxisOptions = {{
    {"kernel", &ConvOptions::kernel, &Axis::kernel, 1},
    {"stride", &ConvOptions::stride, &Axis::stride, 1},
    {"dilation", &ConvOptions::dilation, &Axis::dilation, 1},
    {"padding", &ConvOptions::padding, &Axis::pad_before, 0},
    {"padding", &ConvOptions::padding, &Axis::pad_after, 0},
    {"padding_after", &ConvOptions::padding_after, &Axis::pad_after, 0},
    {"output_padding", &ConvOptions::output_padding, &Axis::output_pad, 0},
}};

bool is_given(Quantization quantization) {
  return quantization.scale != 0 || quantization.zero_point != 0;
}

template <class Options>
LayerSpec common_spec(LayerClass type, const Options& options) {
  LayerSpec spec;
  spec.input_element = static_cast<i32>(type.input);
  spec.output_element = static_cast<i32>(type.output);
  spec.gelu = static_cast<i32>(options.activation.function);
  spec.min = options.activation.min;
  spec.max = options.activation.max;
  spec.input = options.input;
  spec.output = options.output;
  spec.residual = options.residual;
  return spec;
}

template <class Options>
Options common_options(const LayerSpec& spec) {
  return {.activation = {static_cast<ActivationFunction>(spec.gelu), spec.min, spec.max},
          .input = spec.input,
          .output = spec.output,
          .residual = spec.residual};
}

void check_types(const char* where, const LayerSpec& spec) {
  check_between(where, "the input type", spec.input_element, spec.is_conv() ? 1 : 0, 2);
  const bool floats = spec.input_type() == Element::kFloat;
  check_between(where, "the output type", spec.output_element, 0, floats ? 0 : 2);
  check_between(where, "weight_type", spec.weight_code, 0, 3);
  if (!floats && spec.weight_type() != WeightType::kInt8) {
    fail(where, ": weight_type is ", spec.weight_code, ", but byte input needs WeightType::kInt8");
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
    const Axis& axis = spec.axes[d];
    if (d < 3 - spec.dimensions && axis != Axis{}) fail(where, ": axis ", d, " is not in use");
    if (spec.transposed == 0 && axis.output_pad != 0) {
      fail(where, ": output_padding is ", axis.output_pad, ", but the layer is not transposed");
    }
  }
  spec.shape().check(where);
  if (spec.weight_type() == WeightType::kInt8) {
    check_between(where, conv ? "the number of weights of an output channel" : "in_features",
                  spec.depth(), 1, kMaxDepth);
  }
  check_between(where, "the number of weights", i64{spec.depth()} * spec.out_channels, 1,
                kMostWeights);
}

}  // namespace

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

void LayerSpec::check(const char* where) const {
  check_between(where, "the number of dimensions", dimensions, 0, 3);
  check_types(where, *this);
  check_geometry(where, *this);
  check_between(where, "applies_gelu", gelu, 0, 1);
  if (!(min <= max)) fail(where, ": activation.min is ", min, ", and activation.max is ", max);
}

ConvShape LayerSpec::shape() const {
  ConvShape result{0, in_channels, out_channels, groups, transposed != 0, {}};
  for (int d = 0; d < 3; ++d) {
    const Axis& a = axes[d];
    result.axes[d] = {1, a.kernel, a.stride, a.dilation, a.pad_before, a.pad_after, a.output_pad};
  }
  return result;
}

LayerSpec spec_of(LayerClass type, const LinearOptions& options) {
  LayerSpec spec = common_spec(type, options);
  spec.weight_code = static_cast<i32>(options.weight_type);
  spec.in_channels = options.in_features;
  spec.out_channels = options.out_features;
  spec.check("Linear");
  return spec;
}

LayerSpec spec_of(LayerClass type, const ConvOptions& options) {
  LayerSpec spec = common_spec(type, options);
  spec.dimensions = options.kernel.size();
  check_at_least("Conv", "the number of dimensions of kernel", spec.dimensions, 1);
  spec.in_channels = options.in_channels;
  spec.out_channels = options.out_channels;
  spec.groups = options.groups;
  spec.transposed = options.transposed ? 1 : 0;
  for (const AxisOption& option : kAxisOptions) {
    const Dims& list = options.*option.list;
    if (list.size() != 0 && list.size() != spec.dimensions) {
      fail("Conv: ", option.name, " has ", list.size(), " numbers, but kernel has ",
           spec.dimensions);
    }
    for (int d = 0; d < list.size(); ++d) {
      check_at_least("Conv", option.name, list[d], option.least);
      spec.axes[3 - spec.dimensions + d].*option.field = list[d];
    }
  }
  spec.check("Conv");
  return spec;
}

LinearOptions linear_options(const Layer& layer) {
  auto options = common_options<LinearOptions>(layer.spec);
  options.in_features = layer.spec.in_channels;
  options.out_features = layer.spec.out_channels;
  options.weight_type = layer.spec.weight_type();
  return options;
}

ConvOptions conv_options(const Layer& layer) {
  const LayerSpec& spec = layer.spec;
  auto options = common_options<ConvOptions>(spec);
  options.in_channels = spec.in_channels;
  options.out_channels = spec.out_channels;
  options.groups = spec.groups;
  options.transposed = spec.transposed != 0;
  for (const AxisOption& option : kAxisOptions) {
    if ((options.*option.list).size() != 0) continue;
    std::array<int, 3> values{};
    for (int d = 0; d < 3; ++d) values[d] = spec.axes[d].*option.field;
    options.*option.list = Dims(Span<const int>(&values[3 - spec.dimensions], spec.dimensions));
  }
  return options;
}

}  // namespace detail
}  // namespace briskgemm
