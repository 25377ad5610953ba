#include "support/conv_trial.h"

#include <sstream>

namespace briskgemm::test {
namespace {

// fbgemmConv needs a requantizer, so here `wrapped` means this, and applies to its base alone.
struct Subclass : fbgemm::ReQuantizeForFloat<false, Granularity::OUT_CHANNEL> {
  using Base = ReQuantizeForFloat;
};

// The input pixel that `tap` of output `pixel` reads, or -1 for padding.
i64 source_pixel(const ConvCase& conv, i64 pixel, int tap) {
  i64 source = 0;
  i64 pitch = 1;
  for (auto axis = conv.axes.rbegin(); axis != conv.axes.rend(); ++axis) {
    const i64 outputs = output_size(*axis, conv.transposed);
    const i64 at = pixel % outputs;
    const i64 reach = i64{tap % axis->kernel} * axis->dilation - axis->pad_before;
    if (conv.transposed && (at - reach) % axis->stride != 0) return -1;
    const i64 x = conv.transposed ? (at - reach) / axis->stride : at * axis->stride + reach;
    if (x < 0 || x >= axis->input) return -1;
    source += x * pitch;
    pitch *= axis->input;
    pixel /= outputs;
    tap /= axis->kernel;
  }
  return source + pixel * pitch;  // What is left of `pixel` is the image's number.
}

}  // namespace

i64 output_size(const Axis& axis, bool transposed) {
  const i64 reach = i64{axis.dilation} * (axis.kernel - 1) + 1;
  const i64 pads = i64{axis.pad_before} + axis.pad_after;
  return transposed ? i64{axis.input - 1} * axis.stride - pads + reach + axis.output_pad
                    : (axis.input + pads - reach) / axis.stride + 1;
}

ConvTrial::ConvTrial(ConvCase conv)
    : spec(std::move(conv)),
      random(spec.in_channels + i64{1009} * spec.out_channels),
      sums(fill_operands()),
      stage(spec.stage, sums, spec.guard, random),
      c(stage.expected_output(sums, sums.columns, spec.guard)),
      c_buffer(c.span(), spec.guard) {}

Sums ConvTrial::fill_operands() {
  i64 input_pixels = spec.batch;
  i64 output_pixels = spec.batch;
  int taps = 1;
  for (const Axis& axis : spec.axes) {
    input_pixels *= axis.input;
    output_pixels *= output_size(axis, spec.transposed);
    taps *= axis.kernel;
  }
  const int channels = spec.in_channels / spec.groups;
  const int depth = taps * channels;
  std::vector<i8> values = random.values<i8>(i64{spec.out_channels} * depth);
  for (std::size_t i = 0; spec.weight && i < values.size(); ++i) {
    values[i] = static_cast<i8>(spec.weight(static_cast<i64>(i)));
  }
  weights = GuardedBuffer(values, spec.guard);
  Sums result(output_pixels, spec.out_channels, spec.groups, depth, std::move(values));

  // A huge image gets only the pixels that are read, and so takes next to no memory.
  input = GuardedBuffer<u8>(input_pixels * spec.in_channels, spec.guard);
  const bool huge = input.size() > (1U << 26);
  const auto fill_pixel = [&](i64 pixel) {
    for (i64 at = pixel * spec.in_channels; at < (pixel + 1) * spec.in_channels; ++at) {
      input[at] = static_cast<u8>(spec.input ? spec.input(at) : Random(at).between(0, 255));
    }
  };
  for (i64 pixel = 0; !huge && pixel < input_pixels; ++pixel) fill_pixel(pixel);

  std::vector<u8> patches(i64{spec.groups} * depth);
  for (i64 pixel = 0; pixel < output_pixels; ++pixel) {
    for (int tap = 0; tap < taps; ++tap) {
      const i64 source = source_pixel(spec, pixel, tap);
      if (huge && source >= 0) fill_pixel(source);
      for (i64 g = 0; g < spec.groups; ++g) {
        for (int i = 0; i < channels; ++i) {
          patches[(g * taps + tap) * channels + i] =
              source < 0 ? spec.stage.a_zero_point
                         : input[source * spec.in_channels + g * channels + i];
        }
      }
    }
    for (int g = 0; g < spec.groups; ++g) result.add_row(pixel, g, patches.data() + i64{g} * depth);
  }
  return result;
}

std::string ConvTrial::describe() const {
  constexpr std::array kDoors = {"fbgemmConv", "im2col", "groupwise", "groupwise, taps first",
                                 "depthwise"};
  std::ostringstream text;
  text << kDoors.at(static_cast<int>(spec.door)) << (spec.transposed ? ", transposed" : "")
       << ", MB " << spec.batch << ", IC " << spec.in_channels << ", OC " << spec.out_channels
       << ", G " << spec.groups;
  for (const Axis& axis : spec.axes) {
    text << ", {input " << axis.input << " kernel " << axis.kernel << " stride " << axis.stride
         << " pads " << axis.pad_before << '+' << axis.pad_after << " dilation " << axis.dilation
         << " output pad " << axis.output_pad << '}';
  }
  text << "; " << spec.stage;
  return text.str();
}

template <int D>
ConvTrial::PackedShare ConvTrial::pack_for_conv() const {
  ConvCase dummy = {1,           spec.in_channels, spec.out_channels,
                    spec.groups, spec.axes,        spec.transposed};
  for (Axis& axis : dummy.axes) axis.input = 28;
  const auto packed = std::make_shared<fbgemm::PackWeightsForConv<D>>(conv_params<D>(dummy),
                                                                      weights.data(), blocking());
  return [this, packed, params = conv_params<D>(spec)](int thread_id, int num_threads) {
    const auto call = [&]<class Last>(Last& last) {
      fbgemm::fbgemmConv<Last, D, i32>(params, input.data(), *packed,
                                       c.data<typename Last::outType>(), c_buffer.data(), last,
                                       thread_id, num_threads, blocking());
    };
    stage.with_requantizer(nullptr, [&]<class Last>(Last& last) {
      if constexpr (std::is_same_v<Last, Subclass::Base>) {
        if (Subclass subclass = {last}; spec.stage.wrapped) return call(subclass);
      }
      call(last);
    });
  };
}

template <int D>
ConvTrial::PackedShare ConvTrial::pack_for_im2col() const {
  const auto packed = std::make_shared<fbgemm::PackBMatrix<i8>>(
      fbgemm::matrix_op_t::Transpose, spec.groups * sums.depth, spec.out_channels / spec.groups,
      weights.data(), sums.depth, nullptr, spec.groups, blocking());
  return [this, packed, params = conv_params<D>(spec)](int thread_id, int num_threads) {
    const bool symmetric = spec.stage.b_zero_points == WeightZeroPoints::kZero;
    fbgemm::PackAWithIm2Col<u8, i32, D> patches(
        params, input.data(), nullptr, spec.stage.a_zero_point, nullptr, symmetric, blocking());
    i32* buffer = spec.stage.kind == Stage::kDoNothing ? c.data<i32>() : c_buffer.data();
    stage.with_any_stage(patches.getRowOffsetBuffer(), [&]<class Last>(const Last& last) {
      fbgemm::fbgemmPacked(patches, *packed, c.data<typename Last::outType>(), buffer, c.ld(), last,
                           thread_id, num_threads, blocking());
    });
  };
}

template <int D>
ConvTrial::PackedShare ConvTrial::pack_for_groupwise() const {
  const fbgemm::conv_param_t<D> params = conv_params<D>(spec);
  const bool taps_first = spec.door == Door::kGroupwiseTapsFirst;
  const GuardedBuffer<i8> source(weights.to_vector(), spec.guard);
  const i64 width = spec.out_channels / spec.groups;
  for (i64 j = 0; taps_first && j < spec.out_channels; ++j) {
    for (int p = 0; p < sums.depth; ++p) {
      source[(j / width * sums.depth + p) * width + j % width] = weights[j * sums.depth + p];
    }
  }
  const auto packed = std::make_shared<fbgemm::PackWeightMatrixForGConv<i8, i32, D>>(
      taps_first ? fbgemm::matrix_op_t::NoTranspose : fbgemm::matrix_op_t::Transpose, params,
      source.data());
  return [this, packed, params](int thread_id, int num_threads) {
    const GuardedBuffer<i32> scratch(fbgemm::rowOffsetBufferSizeGConv(params), spec.guard);
    i32* row_offsets = spec.stage.null_row_offsets ? nullptr : scratch.data();
    stage.with_bytes_stage(row_offsets, [&](const auto& last) {
      fbgemm::fbgemmGroupwiseConv(params, input.data(), spec.stage.a_zero_point, row_offsets,
                                  *packed, c.data<u8>(), c_buffer.data(), last, thread_id,
                                  num_threads);
    });
  };
}

template <int D>
ConvTrial::PackedShare ConvTrial::pack_for_depthwise() const {
  const auto packed = std::make_shared<fbgemm::PackedDepthWiseConvMatrix>(
      spec.out_channels, sums.depth, weights.data());
  return [this, packed, params = conv_params<D>(spec)](int thread_id, int num_threads) {
    stage.with_granularity([&](auto granularity) {
      const auto with_bias = [&]<class Bias>(const Bias* bias) {
        const auto call = [&](auto function, const auto&... geometry) {
          function(geometry..., spec.stage.a_zero_point, input.data(), stage.b_zero_points.data(),
                   *packed, stage.multipliers.data(), spec.stage.c_zero_point, c.data<u8>(),
                   stage.col_offsets(), bias, spec.stage.relu, stage.bias_scales_or_null(),
                   thread_id, num_threads);
        };
        if constexpr (D == 2) {
          call(fbgemm::depthwise_2d_same_pad<decltype(granularity)::value, Bias>, params.MB,
               params.IN_DIM[0], params.IN_DIM[1], params.IC, params.OC, params.stride[0],
               params.stride[1]);
        } else {
          call(fbgemm::depthwise_3d_same_pad<decltype(granularity)::value, Bias>, params);
        }
      };
      spec.stage.kind == Stage::kBytes ? with_bias(stage.bias<i32>())
                                       : with_bias(stage.bias<float>());
    });
  };
}

template <int D>
ConvTrial::PackedShare ConvTrial::pack_for_door() const {
  if (spec.door == Door::kFbgemmConv) return pack_for_conv<D>();
  if (spec.door == Door::kIm2Col) return pack_for_im2col<D>();
  if constexpr (D == 1) {
    throw std::logic_error("the direct entry points take two or three dimensions");
  } else {
    return spec.door == Door::kDepthwise ? pack_for_depthwise<D>() : pack_for_groupwise<D>();
  }
}

void ConvTrial::pack() {
  share_ = spec.axes.size() == 1   ? pack_for_door<1>()
           : spec.axes.size() == 2 ? pack_for_door<2>()
                                   : pack_for_door<3>();
}

std::vector<ConvCase> both_ways(const std::vector<ConvCase>& layers) {
  std::vector<ConvCase> result;
  for (ConvCase conv : layers) {
    for (const auto zero_points : {WeightZeroPoints::kRandom, WeightZeroPoints::kZero}) {
      conv.stage.b_zero_points = zero_points;
      result.push_back(conv);
    }
  }
  return result;
}

std::vector<ConvCase> every_conv_kind(int batch) {
  const std::vector<Axis> image = {same(7), same(9)};
  const std::vector<Axis> upward = {same(4, 3, 2), same(5, 4, 2)};
  return {
      {batch, 20, 35, 1, image},                           // Dense.
      {batch, 3, 24, 1, {same(9, 5, 2), same(11, 5, 2)}},  // A first layer.
      {batch, 13, 21, 1, {{7}, {9}}},                      // Pointwise.
      {batch, 24, 24, 24, image},                          // Depthwise.
      {batch, 10, 30, 10, image},                          // A channel multiplier.
      {batch, 64, 64, 8, image},                           // Small groups.
      {batch, 15, 21, 3, image},                           // Odd groups.
      {batch, 6, 10, 1, upward, true},
      {batch, 18, 18, 18, upward, true},
      {batch, 9, 17, 1, {same(40, 5)}},
      {batch, 5, 9, 1, {same(3), same(4), same(5)}},
      {batch, 12, 12, 12, {same(3), same(4), same(5)}},
  };
}

std::vector<ConvCase> every_other_conv_door(int batch) {
  const std::vector<Axis> image = {same(7), same(9)};
  const std::vector<Axis> video = {same(3), same(4), same(5)};
  return {{batch, 10, 14, 2, image, false, {}, Door::kIm2Col},
          {batch, 32, 32, 8, image, false, {}, Door::kGroupwise},
          {batch, 24, 24, 24, image, false, {}, Door::kDepthwise},
          {batch, 16, 16, 16, video, false, {}, Door::kDepthwise}};
}

}  // namespace briskgemm::test
