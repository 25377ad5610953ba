// Which loops a convolution gets, which results alone cannot show.
#include "engine/conv/plan.h"

#include <gtest/gtest.h>
#include <vector>

#include "engine/conv/regions.h"
#include "kernel/target.h"

namespace briskgemm::test {
namespace {

struct Layer {
  Layer(int channels, int groups, const ConvAxis& axis)
      : shape{1, channels, channels, groups, false, {ConvAxis{}, axis, axis}},
        weights(detail::pack_conv_weights(shape, std::vector<i8>(channels * shape.depth()).data())),
        pass(make_pass(shape, *weights, {})) {}

  bool slides() const {
    const Destination to{};
    const Convolution conv{shape, nullptr, false, 0, *weights, to};
    const Machine machine{selected_target(), cache_sizes()};
    const ConvWork work{.conv = conv,
                        .pass = pass,
                        .pixels = {0, pass.pixels()},
                        .columns = {0, shape.out_channels},
                        .dot = conv_dots(pass, machine.target).last(),
                        .has_zero_points = false,
                        .has_stage = false,
                        .writes_c = true};
    return briskgemm::slides(plan_conv(work, machine).blocks.access.reading);
  }

  // Taps that are multiplied, over all output pixels.
  i64 taps() const {
    i64 count = 0;
    each_region(pass, 1, [&](const Pass& part) {
      count += part.pixels() * part.layout.rows() * part.layout.columns();
    });
    return count;
  }

  ConvShape shape;
  std::shared_ptr<const detail::ConvWeights> weights;
  Pass pass;
};

TEST(ConvPlan, DepthwiseAndSmallGroupsSlide) {
  if (selected_target() == Target::kPortable) GTEST_SKIP() << "only generated kernels slide";
  for (const int group_size : {1, 4, 8, 16}) {
    EXPECT_TRUE(Layer(96, 96 / group_size, {20, 3, 1, 1, 1, 1}).slides()) << group_size;
    EXPECT_TRUE(Layer(96, 96 / group_size, {20, 5, 2, 3, 0, 4}).slides()) << group_size;
  }
  EXPECT_FALSE(Layer(96, 4, {20, 3, 1, 1, 1, 1}).slides());
}

TEST(ConvPlan, TapsInThePaddingAreLeftOutWhereThatPays) {
  // Along each axis, the outer taps reach the image from 21 of 33 outputs.
  EXPECT_EQ(Layer(128, 1, {33, 3, 1, 12, 12, 12}).taps(), (33 + 2 * 21) * (33 + 2 * 21));
  EXPECT_EQ(Layer(32, 1, {4, 3, 1, 1, 1, 1}).taps(), 4 * 4 * 9);
}

}  // namespace
}  // namespace briskgemm::test
