// The trial of layer_trial.h for layers with byte input. A ConvTrial draws its operands and sums.
#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <sstream>

#include "briskgemm/conv.h"
#include "briskgemm/linear.h"
#include "support/conv_trial.h"
#include "support/layer_trial.h"

namespace briskgemm::test {
namespace {

Dims dims_of(const ConvCase& conv, int Axis::* field) {
  std::vector<int> values;
  values.reserve(conv.axes.size());
  for (const Axis& axis : conv.axes) values.push_back(axis.*field);
  return Dims(values);
}

template <class In, class Out>
class StaticTrial : public Trial {
  static constexpr bool kFloats = std::is_same_v<Out, float>;
  static constexpr int kLeastIn = std::is_signed_v<In> ? -128 : 0;
  static constexpr int kLeastOut = std::is_signed_v<Out> ? -128 : 0;

 public:
  StaticTrial(const ConvCase& geometry, const StaticCase& layer)
      : spec_(layer),
        operands_(geometry),
        input_(operands_.input.size(), geometry.guard),
        residual_(sums().rows * sums().columns, geometry.guard),
        c_(kFloats ? Element::kFloat : Element::kByte, sums().rows, sums().columns, sums().columns,
           geometry.guard) {
    draw(operands_.random);
    for (i64 i = 0; i < sums().rows; ++i) {
      for (int j = 0; j < sums().columns; ++j) {
        const Out added = residual_[i * sums().columns + j];
        const u32 wanted = bits_of(finish(centred_sum(i, j), j, added));
        c_.expect(i, j, wanted,
                  layer.residual == ResidualUse::kInOutput ? bits_of(added) : ~wanted);
      }
    }
  }

  std::string describe() const override {
    std::ostringstream text;
    text << "a layer from type " << static_cast<int>(spec_.input) << " to type "
         << static_cast<int>(spec_.output) << (spec_.zero_points ? ", zero points" : "")
         << (spec_.per_tensor ? ", per tensor" : "") << (spec_.bias ? ", bias" : "")
         << ", function " << static_cast<int>(spec_.activation.function) << ", residual "
         << static_cast<int>(spec_.residual) << ", with the operands of " << operands_.describe();
    return text.str();
  }

  const OutputMatrix& output() const override { return c_; }

  void pack() override {
    const ConvCase& conv = operands_.spec;
    const QuantizedWeights weights{operands_.weights, scales_, zero_points_};
    if (conv.axes.empty()) {
      LinearOptions options{.in_features = conv.in_channels, .out_features = conv.out_channels};
      keep(Linear<In, Out>(with_epilogue(options), weights, bias_));
      return;
    }
    const ConvOptions options{.in_channels = conv.in_channels,
                              .out_channels = conv.out_channels,
                              .kernel = dims_of(conv, &Axis::kernel),
                              .stride = dims_of(conv, &Axis::stride),
                              .padding = dims_of(conv, &Axis::pad_before),
                              .padding_after = dims_of(conv, &Axis::pad_after),
                              .dilation = dims_of(conv, &Axis::dilation),
                              .groups = conv.groups,
                              .transposed = conv.transposed,
                              .output_padding = dims_of(conv, &Axis::output_pad)};
    keep(Conv<In, Out>(with_epilogue(options), weights, bias_), dims_of(conv, &Axis::input));
  }

  void run(int thread_id, int num_threads) const override { share_(thread_id, num_threads); }

 private:
  const Sums& sums() const { return operands_.sums; }

  static u32 bits_of(Out value) {
    if constexpr (kFloats) {
      return std::bit_cast<u32>(value);
    } else {
      return static_cast<u8>(value);
    }
  }

  // The scales make results of a few units.
  void draw(Random& random) {
    std::ranges::transform(operands_.input, input_.begin(),
                           [](u8 byte) { return static_cast<In>(byte + kLeastIn); });
    in_ = {random.real(0.005F, 0.01F), operands_.spec.stage.a_zero_point + kLeastIn};
    const int channels = spec_.per_tensor ? 1 : sums().columns;
    const float reach = 0.04F / std::sqrt(static_cast<float>(sums().depth));
    scales_ = random.values<float>(channels, reach / 4, reach);
    if (spec_.zero_points) zero_points_ = random.values<i8>(channels);
    if (spec_.bias) bias_ = random.values<float>(sums().columns, -2, 2);
    if constexpr (kFloats) {
      std::ranges::copy(random.values<float>(residual_.size(), -3, 3), residual_.begin());
    } else {
      std::ranges::copy(random.values<Out>(residual_.size()), residual_.begin());
      out_ = {random.real(0.01F, 0.04F), kLeastOut + random.between(60, 140)};
      added_ = {random.real(0.005F, 0.02F), kLeastOut + random.between(0, 255)};
    }
  }

  // The sum of (input - its zero point) * (weight - its zero point).
  i64 centred_sum(i64 row, int column) const {
    const i64 depth = sums().depth;
    const i8* weights = &sums().by_column[column * depth];
    const i64 weight_sum = std::accumulate(weights, weights + depth, i64{0});
    const i64 a_zero = operands_.spec.stage.a_zero_point;
    const i64 b_zero = spec_.zero_points ? zero_points_[spec_.per_tensor ? 0 : column] : 0;
    return sums().product(row, column) - a_zero * weight_sum -
           b_zero * sums().row_sum(row, column) + depth * a_zero * b_zero;
  }

  Out finish(i64 sum, int column, Out added) const {
    const Activation& activation = spec_.activation;
    const float scale = scales_[spec_.per_tensor ? 0 : column];
    const float bias = spec_.bias ? bias_[column] : 0;
    const auto x = static_cast<float>(sum);
    const bool adds = spec_.residual != ResidualUse::kNone;
    if constexpr (kFloats) {
      float y = spec_.bias ? std::fma(x, in_.scale * scale, bias) : x * (in_.scale * scale);
      if (adds) y += added;
      y = apply_function(activation, y);
      return std::min(activation.max, y < activation.min ? activation.min : y);
    } else {
      const bool has_function = activation.function != ActivationFunction::kNone;
      const double unit = has_function ? 1 : out_.scale;
      const double sum_scale = double{in_.scale} * scale;
      float y = (x + static_cast<float>(bias / sum_scale)) * static_cast<float>(sum_scale / unit);
      if (adds) {
        y = std::fma(static_cast<float>(added - added_.zero_point),
                     static_cast<float>(added_.scale / unit), y);
      }
      if (has_function) y = apply_function(activation, y) * (1 / out_.scale);
      const double steps = std::clamp<double>(y, double{activation.min} / out_.scale,
                                              double{activation.max} / out_.scale);
      return static_cast<Out>(
          std::clamp<double>(std::nearbyint(steps) + out_.zero_point, kLeastOut, kLeastOut + 255));
    }
  }

  template <class Options>
  Options with_epilogue(Options options) const {
    options.activation = spec_.activation;
    options.input = in_;
    options.output = out_;
    options.residual = added_;
    return options;
  }

  // A Conv comes with the size of its image.
  template <class Layer, class... Size>
  void keep(const Layer& layer, const Size&... size) {
    share_ = [this, layer, size...](int thread_id, int num_threads) {
      const Span<Out> output(c_.data<Out>(), c_.span());
      if (spec_.residual == ResidualUse::kNone) {
        layer.run(input_, size..., output, thread_id, num_threads);
      } else {
        const Span<Out> residual = spec_.residual == ResidualUse::kApart ? residual_ : output;
        layer.run_with_residual(input_, size..., residual, output, thread_id, num_threads);
      }
    };
  }

  StaticCase spec_;
  ConvTrial operands_;
  GuardedBuffer<In> input_;
  GuardedBuffer<Out> residual_;
  OutputMatrix c_;
  Quantization in_;
  Quantization out_;
  Quantization added_;
  std::vector<float> scales_;
  std::vector<i8> zero_points_;
  std::vector<float> bias_;
  std::function<void(int, int)> share_;
};

template <class In>
TrialPtr trial_from(const ConvCase& geometry, const StaticCase& layer) {
  if (layer.output == detail::Element::kUint8) {
    return std::make_shared<StaticTrial<In, u8>>(geometry, layer);
  }
  if (layer.output == detail::Element::kInt8) {
    return std::make_shared<StaticTrial<In, i8>>(geometry, layer);
  }
  return std::make_shared<StaticTrial<In, float>>(geometry, layer);
}

}  // namespace

TrialPtr static_trial(const ConvCase& geometry, const StaticCase& layer) {
  if (layer.input == detail::Element::kInt8) return trial_from<i8>(geometry, layer);
  return trial_from<u8>(geometry, layer);
}

}  // namespace briskgemm::test
