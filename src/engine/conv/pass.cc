#include "engine/conv/pass.h"

#include <numeric>
#include <utility>

namespace briskgemm {
namespace {

// The x from 0 to modulus - 1 with value * x = 1 modulo `modulus`. The two have no common factor.
i64 inverse(i64 value, i64 modulus) {
  i64 remainder = modulus;
  i64 next_remainder = value % modulus;
  i64 factor = 0;
  i64 next_factor = 1;
  while (next_remainder != 0) {
    const i64 quotient = remainder / next_remainder;
    remainder = std::exchange(next_remainder, remainder - quotient * next_remainder);
    factor = std::exchange(next_factor, factor - quotient * next_factor);
  }
  return (factor % modulus + modulus) % modulus;
}

// The lowest kernel position at which `output` of a transposed convolution falls on an input.
std::optional<int> phase_of(const ConvAxis& axis, i64 output) {
  const i64 common = std::gcd(axis.stride, axis.dilation);
  const i64 period = axis.stride / common;
  const i64 position = axis.transposed_position(output, 0);
  if (position % common != 0) return std::nullopt;
  const i64 phase = position / common % period * inverse(axis.dilation / common, period) % period;
  if (phase >= axis.kernel) return std::nullopt;
  return static_cast<int>(phase);
}

// Turns an axis of a transposed convolution into the ordinary one that the outputs from `start` on,
// a stride apart, amount to.
void take_phase(PassAxis& axis, i64 start, const AxisTaps& taps) {
  const ConvAxis whole = axis;
  axis.outputs = ceil_div(axis.outputs - start, whole.stride);
  axis.output_pitch *= whole.stride;
  axis.kernel = taps.count;
  axis.stride = 1;
  axis.dilation = static_cast<int>(-i64{taps.step} * whole.dilation / whole.stride);
  axis.pad_before = static_cast<int>(-whole.transposed_position(start, taps.first) / whole.stride);
}

// The index of the pass's weights.
i64 find_weights(const ConvShape& shape, const std::array<int, 3>& start, i64 pass_count) {
  if (!shape.transposed) return 0;
  i64 index = 0;
  for (int d = 0; d < 3; ++d) {
    const std::optional<int> phase = phase_of(shape.axes[d], start[d]);
    if (!phase) return pass_count - 1;  // These outputs meet no weight.
    index = index * phase_count(shape.axes[d], true) + *phase;
  }
  return index;
}

}  // namespace

Pass make_pass(const ConvShape& shape, const detail::ConvWeights& weights,
               const std::array<int, 3>& start) {
  const PassWeights& own =
      weights.passes[find_weights(shape, start, std::ssize(weights.passes))].fastest();
  i64 input_pitch = shape.in_channels;
  i64 output_pitch = 1;
  i64 first_output = 0;
  // From the innermost axis outwards.
  const auto next_axis = [&](int d) {
    const i64 outputs = shape.output_size(d);
    PassAxis axis{shape.axes[d], outputs, input_pitch, output_pitch};
    if (shape.transposed) take_phase(axis, start[d], own.layout.taps[d]);
    first_output += start[d] * output_pitch;
    input_pitch *= axis.input;
    output_pitch *= outputs;
    return axis;
  };
  const PassAxis width = next_axis(2);
  const PassAxis height = next_axis(1);
  const PassAxis time = next_axis(0);
  const PassAxis batch{{.input = shape.batch}, shape.batch, input_pitch, output_pitch};
  return {.layout = own.layout,
          .weights = &own,
          .axes = {batch, time, height, width},
          .first_output = first_output};
}

}  // namespace briskgemm
