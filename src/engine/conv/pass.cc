#include "engine/conv/pass.h"

namespace briskgemm {

Pass make_pass(const ConvShape& shape, const detail::ConvWeights& weights,
               const std::array<int, 3>& start) {
  Pass pass{};
  std::array<AxisTaps, 3> taps{};
  i64 index = 0, stored_passes = 1;
  i64 input_pitch = shape.in_channels, output_pitch = 1;
  bool meets_weights = true;
  for (int d = 2; d >= 0; --d) {
    const ConvAxis& from = shape.axes[d];
    const i64 outputs = shape.output_size(d);
    PassAxis& axis = pass.axes[d + 1];
    axis = {from.input,    outputs,          from.kernel, from.stride,
            from.dilation, -from.pad_before, input_pitch, output_pitch};
    int phase = 0;
    const int phases = phase_count(from, shape.transposed);
    const auto distance = [&](i64 tap) {
      return i64{start[d]} + from.pad_before - tap * from.dilation;
    };
    while (shape.transposed && phase < phases && distance(phase) % from.stride != 0) ++phase;
    meets_weights = meets_weights && phase < phases;
    if (meets_weights) taps[d] = phase_taps(from, shape.transposed, phase);
    if (shape.transposed) {
      axis.outputs = ceil_div(outputs - start[d], from.stride);
      axis.taps = taps[d].count;
      axis.stride = 1;
      axis.dilation = -i64{taps[d].step} * from.dilation / from.stride;
      axis.origin = distance(taps[d].first) / from.stride;
      axis.output_pitch *= from.stride;
    }
    pass.first_output += start[d] * output_pitch;
    index += phase * stored_passes;
    stored_passes *= phases;
    input_pitch *= from.input;
    output_pitch *= outputs;
  }
  pass.axes[0] = {.inputs = shape.batch,
                  .outputs = shape.batch,
                  .input_pitch = input_pitch,
                  .output_pitch = output_pitch};
  if (!meets_weights) taps = {}, index = stored_passes;
  pass.layout = pass_layout(shape, taps);
  pass.stored_taps = {taps[0].count, taps[1].count, taps[2].count};
  pass.weights = &weights.passes[index];
  return pass;
}

}  // namespace briskgemm
