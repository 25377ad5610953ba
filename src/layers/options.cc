// Translates between the caller's options and a LayerSpec.
#include <algorithm>

#include "base/check.h"
#include "layers/layer.h"
#include "layers/spec.h"

namespace briskgemm {

Dims::Dims(Span<const int> values) : size_(static_cast<int>(values.size())) {
  check_between("Dims", "the number of dimensions", static_cast<i64>(values.size()), 0, 3);
  std::copy(values.begin(), values.end(), values_.begin());
}

namespace detail {
namespace {

using Axis = LayerSpec::Axis;

// The lists of ConvOptions, each with the field that it fills. Of two that fill the same field, the
// later wins.
struct AxisOption {
  const char* name;
  Dims ConvOptions::* list;
  i32 Axis::* field;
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

template <class Options>
LayerSpec common_spec(LayerClass type, const Options& options) {
  LayerSpec spec;
  spec.input_element = static_cast<i32>(type.input);
  spec.output_element = static_cast<i32>(type.output);
  spec.function_code = static_cast<i32>(options.activation.function);
  spec.slope = options.activation.slope;
  spec.min = options.activation.min;
  spec.max = options.activation.max;
  spec.input = options.input;
  spec.output = options.output;
  spec.residual = options.residual;
  return spec;
}

template <class Options>
Options common_options(const LayerSpec& spec) {
  return {.activation = {.function = spec.function(),
                         .min = spec.min,
                         .max = spec.max,
                         .slope = spec.slope},
          .input = spec.input,
          .output = spec.output,
          .residual = spec.residual};
}

}  // namespace

LayerSpec spec_of(LayerClass type, const LinearOptions& options) {
  LayerSpec spec = common_spec(type, options);
  spec.weight_code = static_cast<i32>(options.weight_type);
  spec.in_channels = options.in_features;
  spec.out_channels = options.out_features;
  spec.check_options("Linear");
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
  spec.check_options("Conv");
  return spec;
}

LinearOptions linear_options(const Layer& layer) {
  auto options = common_options<LinearOptions>(layer.image.spec);
  options.in_features = layer.image.spec.in_channels;
  options.out_features = layer.image.spec.out_channels;
  options.weight_type = layer.image.spec.weight_type();
  return options;
}

ConvOptions conv_options(const Layer& layer) {
  const LayerSpec& spec = layer.image.spec;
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
