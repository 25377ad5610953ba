// Every layer gives the oracle's very bits, and so the same on any target, thread count and batch.
#include <gtest/gtest.h>
#include <vector>

#include "support/conv_trial.h"
#include "support/each_target.h"
#include "support/layer_trial.h"

namespace briskgemm::test {
namespace {

constexpr std::array kResidualUses = {ResidualUse::kNone, ResidualUse::kApart,
                                      ResidualUse::kInOutput};

// Each width of values, with each kind of scales, with and without zero points.
std::vector<LinearCase> every_block_format() {
  std::vector<LinearCase> formats;
  for (const WeightType type : {WeightType::kInt4Blocks, WeightType::kInt8Blocks}) {
    for (const bool float_scales : {false, true}) {
      for (const bool zero_points : {false, true}) {
        formats.push_back({.type = type,
                           .source = WeightSource::kBlocks,
                           .float_scales = float_scales,
                           .zero_points = zero_points});
      }
    }
  }
  return formats;
}

std::vector<LinearCase> every_format() {
  std::vector<LinearCase> formats = every_block_format();
  for (const LinearCase& kind : every_linear_kind()) {
    if (kind.source != WeightSource::kBlocks) formats.push_back(kind);
  }
  return formats;
}

class LayerBits : public EachTarget {
 protected:
  testing::AssertionResult is_right_with_any_epilogue(const LinearCase& linear) {
    return is_right(linear_trial(with_random_epilogue(linear, random_)), random_threads());
  }

  Threads random_threads() { return {.count = random_.pick({1, 1, 2, 3, 7})}; }

  StaticCase random_static_case() {
    using Type = detail::Element;
    return {.input = random_.pick({Type::kUint8, Type::kInt8}),
            .output = random_.pick({Type::kUint8, Type::kInt8, Type::kFloat}),
            .zero_points = random_.one_in(3),
            .per_tensor = random_.one_in(4),
            .bias = !random_.one_in(4),
            .activation = random_activation(random_),
            .residual = kResidualUses.at(random_.between(0, 2))};
  }

  Random& random() { return random_; }

 private:
  Random random_;
};
BRISKGEMM_FOR_EACH_TARGET(LayerBits);

TEST_P(LayerBits, EveryRowCount) {
  for (LinearCase linear : every_format()) {
    for (int rows = 1; rows <= 26; ++rows) {
      linear.rows = rows;
      linear.columns = random().between(1, 100);
      ASSERT_TRUE(is_right_with_any_epilogue(linear));
    }
  }
}

TEST_P(LayerBits, EveryTailOfTheColumns) {
  for (LinearCase linear : every_format()) {
    for (int tail = 1; tail <= 32; ++tail) {
      linear.rows = random().pick({1, 2, 7, 19});
      linear.columns = tail + 32 * random().between(0, 4);
      linear.depth = 40;
      ASSERT_TRUE(is_right_with_any_epilogue(linear));
    }
  }
}

TEST_P(LayerBits, EveryTailOfTheDepthAndBlockSize) {
  for (LinearCase linear : every_format()) {
    for (int tail = 1; tail <= 32; ++tail) {
      linear.rows = random().pick({1, 3, 19});
      linear.depth = tail + 32 * random().between(0, 8);
      linear.block_size = random().pick({32, 64, 96, 128, 1024});
      ASSERT_TRUE(is_right_with_any_epilogue(linear));
    }
  }
}

TEST_P(LayerBits, ProductsThatSpanCacheBlocks) {
  struct Size {
    int rows, columns, depth;
  };
  for (LinearCase linear : every_format()) {
    for (const Size size : {Size{.rows = 530, .columns = 33, .depth = 45},
                            Size{.rows = 2, .columns = 4200, .depth = 40},
                            Size{.rows = 1, .columns = 35, .depth = 17000},
                            Size{.rows = 43, .columns = 2, .depth = 1100},
                            Size{.rows = 40, .columns = 70, .depth = 130},
                            Size{.rows = 20, .columns = 5, .depth = 9001}}) {
      linear.rows = size.rows;
      linear.columns = size.columns;
      linear.depth = size.depth;
      linear.block_size = random().pick({32, 96, 20000});
      ASSERT_TRUE(is_right_with_any_epilogue(linear));
    }
  }
}

TEST_P(LayerBits, BlocksAtTheEndsOfTheirRanges) {
  for (LinearCase linear : every_block_format()) {
    for (const int rows : {1, 2, 20}) {
      linear.rows = rows;
      linear.extremes = true;
      ASSERT_TRUE(is_right(linear_trial(linear)));
    }
  }
}

TEST_P(LayerBits, GgufBytes) {
  for (const WeightType type : {WeightType::kInt4Blocks, WeightType::kInt8Blocks}) {
    for (const int columns : {1, 32, 70}) {
      ASSERT_TRUE(is_right_with_any_epilogue(
          {.columns = columns, .depth = 96, .type = type, .source = WeightSource::kGguf}));
    }
  }
}

TEST_P(LayerBits, EveryActivationAfterAResidualOrAsAGate) {
  for (LinearCase linear : every_linear_kind()) {
    for (const Activation& activation : kEveryActivation) {
      for (const bool gated : {false, true}) {
        linear.activation = activation;
        linear.gated = gated;
        linear.residual = gated ? ResidualUse::kNone : ResidualUse::kApart;
        ASSERT_TRUE(is_right(linear_trial(linear)));
      }
    }
  }
}

TEST_P(LayerBits, EachResultHasOneWriter) {
  for (LinearCase linear : every_linear_kind()) {
    for (const int rows : {1, 40}) {
      linear.rows = rows;
      linear.columns = 150;
      linear.gated = random().one_in(2);
      ASSERT_TRUE(shares_are_disjoint(linear_trial(linear), random().between(2, 7)));
      ASSERT_TRUE(is_right(linear_trial(linear), {.count = 3, .at_once = true}));
    }
  }
}

TEST_P(LayerBits, StaticLinearWithEveryEpilogue) {
  using Type = detail::Element;
  for (const Type output : {Type::kUint8, Type::kInt8, Type::kFloat}) {
    for (const Activation& activation : kEveryActivation) {
      for (const ResidualUse residual : kResidualUses) {
        StaticCase layer = random_static_case();
        layer.output = output;
        layer.activation = activation;
        layer.residual = residual;
        const ConvCase rows{.batch = random().between(1, 20),
                            .in_channels = random().between(1, 200),
                            .out_channels = random().between(1, random().pick({3, 100}))};
        ASSERT_TRUE(is_right(static_trial(rows, layer), random_threads()));
      }
    }
  }
}

TEST_P(LayerBits, EveryKindOfConvWithEveryActivation) {
  for (const ConvCase& conv : every_conv_kind(1)) {
    for (const Activation& activation : kEveryActivation) {
      StaticCase layer = random_static_case();
      layer.activation = activation;
      ASSERT_TRUE(is_right(static_trial(conv, layer), random_threads()));
    }
  }
}

}  // namespace
}  // namespace briskgemm::test
