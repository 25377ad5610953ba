#include "support/layer_trial.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <sstream>

#include "briskgemm/gated_linear.h"
#include "layers/spec.h"
#include "support/conv_trial.h"

namespace briskgemm::test {
namespace {

float activate(const Activation& activation, float x) {
  const float y = apply_function(activation, x);
  return std::min(activation.max, y < activation.min ? activation.min : y);
}

// What one Linear<float> is made of.
class Parameters {
 public:
  Parameters(const LinearCase& linear, Random& random) : spec_(linear) {
    if (linear.bias) bias_ = random.values<float>(linear.columns, -2, 2);
    if (linear.source != WeightSource::kFloats) {
      integers_ = random_integer_weights(linear, random);
      return;
    }
    const float reach = 2 / std::sqrt(static_cast<float>(linear.depth));
    reals_ = random.values<float>(i64{linear.columns} * linear.depth, -reach, reach);
    if (linear.type == LayerWeightType::kInt8) {
      integers_ = round_by_row(reals_, linear.depth, /*rotated=*/true);
    } else {
      for (const float weight : reals_) rounded_.push_back(round_to_type(linear.type, weight));
    }
  }

  // With the bias, and before the residual.
  std::vector<float> product(const float* row) const {
    if (spec_.source != WeightSource::kFloats) return product_by_chunk(row, integers_, bias_);
    if (!rounded_.empty()) return float_product(row, rounded_, spec_.depth, bias_);
    return product_by_row(row, integers_, /*rotated=*/true, bias_);
  }

  Linear<float> make() const {
    const LinearOptions options{.in_features = spec_.depth,
                                .out_features = spec_.columns,
                                .weight_type = spec_.type,
                                .activation = spec_.activation};
    if (spec_.source == WeightSource::kFloats) return {options, reals_, bias_};
    if (spec_.source == WeightSource::kQuantized) return {options, integers_.as_channels(), bias_};
    if (spec_.source == WeightSource::kBlocks) return {options, integers_.as_blocks(), bias_};
    return {options, GgufWeights{integers_.as_gguf()}, bias_};
  }

 private:
  LinearCase spec_;
  std::vector<float> bias_;
  std::vector<float> reals_;
  std::vector<float> rounded_;
  IntegerWeights integers_;
};

std::vector<float> random_input(const LinearCase& linear, Random& random) {
  std::vector<float> input = random.values<float>(i64{linear.rows} * linear.depth, -2, 3);
  for (i64 i = 0; i < std::ssize(input); ++i) {
    if (linear.extremes) {
      input[i] = i / linear.depth % 2 == 0 ? 1 : -1;
    } else if (random.one_in(100)) {
      input[i] *= 20;
    }
  }
  return input;
}

class LinearTrial : public Trial {
 public:
  explicit LinearTrial(const LinearCase& linear)
      : spec_(linear),
        random_(linear.rows + 1009 * (linear.columns + i64{1013} * linear.depth)),
        parameters_(linear, random_),
        input_(random_input(linear, random_), linear.guard),
        residual_(random_.values<float>(i64{linear.rows} * linear.columns, -3, 3), linear.guard),
        c_(Element::kFloat, linear.rows, linear.columns, linear.columns, linear.guard) {
    if (linear.gated) {
      LinearCase up = linear;
      up.activation = {};
      up.float_scales = !linear.float_scales;
      up_parameters_.emplace(up, random_);
    }
    for (i64 i = 0; i < linear.rows; ++i) expect_row(i);
  }

  std::string describe() const override {
    constexpr std::array kSources = {"floats", "QuantizedWeights", "BlockWeights", "GGUF"};
    std::ostringstream text;
    text << (spec_.gated ? "GatedLinear, " : "Linear, ") << detail::name_of(spec_.type) << " from "
         << kSources.at(static_cast<int>(spec_.source)) << ", M " << spec_.rows << ", N "
         << spec_.columns << ", K " << spec_.depth << ", blocks of " << spec_.block_size
         << (spec_.float_scales ? ", float scales" : "")
         << (spec_.zero_points ? ", zero points" : "") << (spec_.extremes ? ", extremes" : "")
         << (spec_.bias ? ", bias" : "") << ", function "
         << static_cast<int>(spec_.activation.function) << ", min " << spec_.activation.min
         << ", residual " << static_cast<int>(spec_.residual);
    return text.str();
  }

  const OutputMatrix& output() const override { return c_; }

  void pack() override {
    layer_ = parameters_.make();
    if (up_parameters_) gated_.emplace(*layer_, up_parameters_->make());
  }

  void run(int thread_id, int num_threads) const override {
    const Span<float> output(c_.data<float>(), c_.span());
    if (gated_) {
      gated_->run(input_, output, thread_id, num_threads);
    } else if (!layer_) {
      throw std::logic_error("pack() must come first");
    } else if (spec_.residual == ResidualUse::kNone) {
      layer_->run(input_, output, thread_id, num_threads);
    } else {
      const Span<float> residual = spec_.residual == ResidualUse::kApart ? residual_ : output;
      layer_->run_with_residual(input_, residual, output, thread_id, num_threads);
    }
  }

 private:
  void expect_row(i64 i) {
    const float* row = &input_[i * spec_.depth];
    const std::vector<float> sums = parameters_.product(row);
    const std::vector<float> ups = up_parameters_ ? up_parameters_->product(row) : sums;
    for (int j = 0; j < spec_.columns; ++j) {
      const float added = residual_[i * spec_.columns + j];
      float y = sums[j];
      if (spec_.residual != ResidualUse::kNone) y += added;
      y = activate(spec_.activation, y);
      if (spec_.gated) y *= ups[j];
      const float initial = spec_.residual == ResidualUse::kInOutput ? added : NAN;
      c_.expect(i, j, std::bit_cast<u32>(y), std::bit_cast<u32>(initial));
    }
  }

  LinearCase spec_;
  Random random_;
  Parameters parameters_;
  std::optional<Parameters> up_parameters_;
  GuardedBuffer<float> input_;
  GuardedBuffer<float> residual_;
  OutputMatrix c_;
  std::optional<Linear<float>> layer_;
  std::optional<GatedLinear> gated_;
};

}  // namespace

TrialPtr linear_trial(const LinearCase& linear) { return std::make_shared<LinearTrial>(linear); }

IntegerWeights random_integer_weights(const LinearCase& linear, Random& random) {
  const bool by_channel = linear.source == WeightSource::kQuantized;
  IntegerWeights weights{.bits = linear.type == LayerWeightType::kInt4Blocks ? 4 : 8,
                         .depth = linear.depth,
                         .block_size = by_channel ? linear.depth : linear.block_size};
  const auto most = static_cast<i8>((1 << (weights.bits - 1)) - 1);
  const auto least = static_cast<i8>(-most - 1);
  weights.values = random.values<i8>(i64{linear.columns} * linear.depth, least, most);
  if (linear.extremes) {
    for (i64 i = 0; i < std::ssize(weights.values); ++i) {
      weights.values[i] = i / linear.depth % 2 == 0 ? most : least;
    }
  }

  const i64 blocks = linear.columns * weights.blocks_per_row();
  const float reach = 3 / std::sqrt(static_cast<float>(linear.depth)) / static_cast<float>(most);
  weights.scales = random.values<float>(blocks, by_channel ? 0 : -reach, reach);
  if (!linear.float_scales || linear.source == WeightSource::kGguf) {
    for (float& scale : weights.scales) scale = round_to_type(LayerWeightType::kFloat16, scale);
  }
  if (linear.zero_points) {
    weights.zero_points =
        linear.extremes ? random.values<i8>(blocks) : random.values<i8>(blocks, least, most);
  }
  return weights;
}

LinearCase with_random_epilogue(LinearCase linear, Random& random) {
  linear.bias = random.one_in(2);
  linear.activation = random.one_in(2) ? Activation{} : random_activation(random);
  linear.gated = random.one_in(4);
  if (!linear.gated) {
    linear.residual =
        random.pick({ResidualUse::kNone, ResidualUse::kApart, ResidualUse::kInOutput});
  }
  linear.guard = random.one_in(3) ? Guard::kBefore : Guard::kBehind;
  return linear;
}

std::vector<LinearCase> every_linear_kind() {
  std::vector<LinearCase> kinds;
  for (const LayerWeightType type : kLayerWeightTypes) {
    const bool blocks =
        type == LayerWeightType::kInt4Blocks || type == LayerWeightType::kInt8Blocks;
    kinds.push_back(
        {.type = type, .source = blocks ? WeightSource::kBlocks : WeightSource::kFloats});
  }
  kinds.push_back({.source = WeightSource::kQuantized, .float_scales = true, .zero_points = true});
  return kinds;
}

std::vector<TrialPtr> every_layer(int rows, int columns) {
  std::vector<LinearCase> linears = every_linear_kind();
  linears.push_back({.activation = Activation::gelu(), .residual = ResidualUse::kApart});
  linears.push_back({.depth = 64,
                     .type = LayerWeightType::kInt4Blocks,
                     .source = WeightSource::kGguf,
                     .activation = Activation::silu(),
                     .gated = true});
  std::vector<TrialPtr> trials;
  for (LinearCase linear : linears) {
    linear.rows = rows;
    linear.columns = columns;
    trials.push_back(linear_trial(linear));
  }
  trials.push_back(static_trial({.batch = rows, .in_channels = 29, .out_channels = columns},
                                {.input = detail::Element::kInt8, .zero_points = true}));
  trials.push_back(
      static_trial({.in_channels = 9, .out_channels = columns, .axes = {same(5), same(rows)}},
                   {.activation = Activation::hardswish(), .residual = ResidualUse::kApart}));
  return trials;
}

}  // namespace briskgemm::test
