// Which loops a convolution gets, which results alone cannot show.
#include "engine/conv/plan.h"

#include <gtest/gtest.h>
#include <vector>

#include "engine/conv/regions.h"
#include "kernel/target.h"

namespace briskgemm::test {
namespace {

struct Layer {
  Layer(int channels, int groups, const ConvAxis& axis) : Layer(channels, groups, axis, axis) {}
  Layer(int channels, int groups, const ConvAxis& height, const ConvAxis& width)
      : shape{1, channels, channels, groups, false, {ConvAxis{}, height, width}},
        weights(detail::pack_conv_weights(shape, std::vector<i8>(channels * shape.depth()).data())),
        pass(make_pass(shape, *weights, {})) {}

  ConvPlan plan(bool has_zero_points = false) const {
    const Destination to{.epilogue = nullptr, .ldc = shape.out_channels};
    const Convolution conv{shape, nullptr, false, 0, *weights, to};
    const Machine machine{selected_target(), {.l1_bytes = 48 << 10, .l2_bytes = 1 << 20}};
    const ConvWork work{.conv = conv,
                        .pass = pass,
                        .pixels = {0, pass.pixels()},
                        .columns = {0, shape.out_channels},
                        .dot = conv_dots(pass, machine.target).last(),
                        .has_zero_points = has_zero_points,
                        .has_stage = false,
                        .writes_c = true};
    return plan_conv(work, machine);
  }

  bool slides() const { return briskgemm::slides(plan().blocks.access.reading); }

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

TEST(ConvPlan, WideFiltersAndZeroPointsSlide) {
  if (selected_target() == Target::kPortable) GTEST_SKIP() << "only generated kernels slide";
  EXPECT_TRUE(Layer(96, 96, {14, 31, 1, 1, 15, 15}).slides());
  // These weights are stored with steps along the width, which can't slide.
  EXPECT_TRUE(Layer(96, 96, {20, 3, 1, 2, 2, 2}, {20, 15, 1, 2, 14, 14}).slides());
  const Layer groups(96, 6, {20, 3, 1, 1, 1, 1});
  EXPECT_TRUE(slides(groups.plan(/*has_zero_points=*/true).blocks.access.reading));
}

TEST(ConvPlan, OddGroupsTakeStepsAlongTheirChannels) {
  const Layer narrow(7 * 16, 16, {.input = 20});
  EXPECT_EQ(narrow.weights->passes[0].layout.steps(), 7);
  EXPECT_EQ(narrow.pass.layout.steps(), 2);
}

TEST(ConvPlan, AFewOddGroupsReadWholeKernelRows) {
  EXPECT_EQ(Layer(2 * 9, 2, {40, 7, 1, 1, 3, 3}).pass.layout.run_taps, 7);
}

TEST(ConvPlan, AFewDepthwiseChannelsTakeLinesAsRows) {
  EXPECT_TRUE(Layer(3, 3, {60, 3, 1, 1, 1, 1}).plan().rows_are_lines);
  EXPECT_FALSE(Layer(3, 3, {60, 3, 2, 1, 1, 1}).plan().rows_are_lines);
}

TEST(ConvPlan, ALargeFilterGetsALargeWindow) {
  const WindowPlan windows = Layer(240, 40, {60, 7, 1, 2, 6, 6}).plan().windows;
  EXPECT_LT(windows.layout.pixels, 10 * volume(windows.box));
}

TEST(ConvPlan, TapsInThePaddingAreLeftOutWhereThatPays) {
  // Along each axis, the outer taps reach the image from 21 of 33 outputs.
  EXPECT_EQ(Layer(128, 1, {33, 3, 1, 12, 12, 12}).taps(), (33 + 2 * 21) * (33 + 2 * 21));
  EXPECT_EQ(Layer(32, 1, {4, 3, 1, 1, 1, 1}).taps(), 4 * 4 * 9);
}

}  // namespace
}  // namespace briskgemm::test
