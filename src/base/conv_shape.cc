#include "briskgemm/detail/conv_shape.h"

#include "base/check.h"
#include "base/numbers.h"

namespace briskgemm::detail {
namespace {

void check_sizes(const char* where, const ConvShape& shape, int axis) {
  check_at_least(where, "an image size IN_DIM", shape.axes[axis].input, 0);
  check_between(where, "a padded image size", shape.padded_size(axis), 0, kIntMax);
  if (shape.transposed) {
    check_between(where, "an output size", shape.output_size(axis), -kIntMax, kIntMax);
  }
}

void check_fit(const char* where, const ConvShape& shape) {
  double inputs = static_cast<double>(shape.batch) * shape.in_channels;
  double pixels = shape.batch;
  for (int d = 0; d < 3; ++d) {
    const ConvAxis& axis = shape.axes[d];
    if (shape.transposed) {
      check_at_least(where, "an output size OUT_DIM", shape.output_size(d), 0);
    } else if (axis.reach() > shape.padded_size(d)) {
      fail(where, ": the kernel reaches over ", axis.reach(),
           " pixels, but the padded image has only ", shape.padded_size(d));
    }
    inputs *= axis.input;
    pixels *= static_cast<double>(shape.output_size(d));
  }
  if (pixels > kIntMax) fail(where, ": ", pixels, " output pixels are more than ", kIntMax);
  if (inputs > 0x1p56) fail(where, ": an input of ", inputs, " bytes is too large to address");
}

}  // namespace

void ConvShape::check(const char* where) const {
  check_at_least(where, "the batch size MB", batch, 0);
  check_at_least(where, "the input channel count IC", in_channels, 0);
  check_at_least(where, "the output channel count OC", out_channels, 0);
  check_at_least(where, "the group count G", groups, 1);
  if (in_channels % groups != 0 || out_channels % groups != 0) {
    fail<std::runtime_error>(where, ": G = ", groups, " groups must divide IC = ", in_channels,
                             " and OC = ", out_channels);
  }
  i64 weights = in_channels > groups ? in_channels / groups : 1;
  for (int d = 0; d < 3; ++d) {
    const ConvAxis& axis = axes[d];
    check_at_least(where, "a kernel size K", axis.kernel, 1);
    check_at_least(where, "a stride", axis.stride, 1);
    check_at_least(where, "a dilation", axis.dilation, 1);
    check_at_least(where, "a pad", axis.pad_before, 0);
    check_at_least(where, "a pad", axis.pad_after, 0);
    check_at_least(where, "an output_pad", axis.output_pad, 0);
    check_between(where, "a dilated kernel size", axis.reach(), 1, kIntMax);
    check_sizes(where, *this, d);
    weights *= axis.kernel;
    check_between(where, "the weight count of an output channel", weights, 0, kIntMax);
  }
}

void ConvShape::check_runnable(const char* where) const {
  check(where);
  check_fit(where, *this);
}

void ConvShape::check_image(const char* where) const {
  for (int d = 0; d < 3; ++d) check_sizes(where, *this, d);
  check_fit(where, *this);
}

std::string ConvShape::to_string(int dimensions) const {
  std::ostringstream text;
  text << "MB " << batch << ", IC " << in_channels << ", OC " << out_channels << ", G " << groups;
  const auto list = [&](const char* name, int ConvAxis::* field) {
    text << ", " << name;
    for (int d = 3 - dimensions; d < 3; ++d) {
      text << (d == 3 - dimensions ? ' ' : 'x') << axes[d].*field;
    }
  };
  list("image", &ConvAxis::input);
  list("kernel", &ConvAxis::kernel);
  list("stride", &ConvAxis::stride);
  list("dilation", &ConvAxis::dilation);
  list("leading pads", &ConvAxis::pad_before);
  list("trailing pads", &ConvAxis::pad_after);
  if (transposed) list("transposed with output pads", &ConvAxis::output_pad);
  return text.str();
}

}  // namespace briskgemm::detail
