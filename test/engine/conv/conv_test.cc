// Convolution against the oracle: chosen geometries, through every entry point.
#include <gtest/gtest.h>
#include <algorithm>

#include "fbgemm/Fbgemm.h"
#include "support/conv_trial.h"
#include "support/each_target.h"

namespace briskgemm::test {
namespace {

using Convolutions = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(Convolutions);

// Float output shows an error of 1 in a sum, which bytes mostly round away.
constexpr StageCase kExact = {.kind = Stage::kFloat};

testing::AssertionResult is_right_both_ways(const ConvCase& layer, Threads threads = {}) {
  for (const ConvCase& conv : both_ways({layer})) {
    if (auto result = is_right(conv_trial(conv), threads); !result) return result;
  }
  return testing::AssertionSuccess();
}

TEST_P(Convolutions, PointwiseLayers) {
  Random random;
  for (const Channels channels :
       {Channels{1, 13, 21}, {1, 64, 96}, {1, 70, 2}, {3, 5, 17}, {8, 4, 4}, {20, 1, 1}}) {
    for (const Axis axis : {Axis{9}, {9, 1, 2}, {8, 1, 3}, {5, 1, 1, 1, 2}, {1}}) {
      for (const bool transposed : {false, true}) {
        ASSERT_TRUE(is_right(conv_trial({2,
                                         channels.in(),
                                         channels.out(),
                                         channels.groups,
                                         {{6}, axis},
                                         transposed,
                                         random_stage(random, Stage::kBytes)}),
                             {2}));
      }
    }
  }
}

// The usual geometries, where fast paths are likeliest, at every small width.
TEST_P(Convolutions, SamePaddingAtEveryWidth) {
  Random random;
  for (int width = 1; width <= 19; ++width) {
    for (const int stride : {1, 2}) {
      for (const Channels channels : {Channels{1, 3, 32},
                                      {1, 16, 48},
                                      {32, 1, 1},
                                      {72, 1, 1},
                                      {16, 4, 4},
                                      {5, 8, 8},
                                      {4, 16, 16}}) {
        const int kernel = channels.inputs < 4 ? random.pick({3, 3, 5, 7}) : 3;
        ASSERT_TRUE(is_right(
            conv_trial({1,
                        channels.in(),
                        channels.out(),
                        channels.groups,
                        {same(random.between(1, 5), kernel, stride), same(width, kernel, stride)},
                        false,
                        random_stage(random, Stage::kBytes)})));
      }
    }
  }
}

// Without VNNI these take Dot::kCrossed. The borders of the last leave taps out.
TEST_P(Convolutions, DenseLayersOfManyPixelsAndChannels) {
  const Axis dilated{9, 3, 1, 2, 2, 2};
  for (ConvCase conv : std::vector<ConvCase>{{1, 20, 50, 1, {same(15, 3, 2), same(13, 3, 2)}},
                                             {1, 24, 80, 2, {dilated, dilated}},
                                             {1, 16, 33, 1, {same(7, 4, 2), same(8, 4, 2)}, true},
                                             {12, 64, 64, 1, {same(4, 5), same(6, 5)}}}) {
    conv.stage = kExact;
    ASSERT_TRUE(is_right_both_ways(conv));
  }
}

TEST_P(Convolutions, LayersOfSeveralBlocks) {
  Random random;
  for (ConvCase conv : std::vector<ConvCase>{{1, 3, 16, 1, {same(150, 7, 2), same(131, 7, 2)}},
                                             {1, 96, 2, 1, {same(70), same(90)}},
                                             {1, 1030, 20, 1, {same(4), same(5)}},
                                             {1, 4, 4200, 1, {same(3), same(4)}},
                                             {1, 40, 40, 40, {same(75, 3, 2), same(300, 3, 2)}},
                                             {1, 1300, 1300, 1300, {same(5), same(6)}},
                                             {1, 600, 600, 150, {same(5), same(6)}},
                                             {1, 32, 32, 4, {same(120, 3, 2), same(130, 3, 2)}},
                                             {1, 64, 3, 1, {same(30000, 3, 3)}},
                                             {1, 16, 16, 16, {same(40000, 5, 4)}},
                                             {1, 8, 8, 8, {same(20, 31), same(20, 31)}},
                                             {1, 2, 5, 1, {same(900, 401)}},
                                             {1, 8, 6, 1, {same(30, 4, 2), same(50, 4, 2)}, true},
                                             {1, 24, 4, 1, {same(12), same(20), same(22)}},
                                             {600, 8, 8, 2, {same(2), same(2)}}}) {
    conv.stage = random_stage(random, Stage::kBytes);
    ASSERT_TRUE(is_right_both_ways(conv, {random.pick({1, 1, 3})}));
  }
}

// Here a window holds only the pixels that taps read, and isn't filled from left to right.
TEST_P(Convolutions, GapsBetweenTheTaps) {
  for (const Channels channels :
       {Channels{1, 3, 5}, {19, 1, 1}, {39, 1, 3}, {5, 2, 2}, {3, 9, 4}}) {
    for (const Axis width : {Axis{9, 2, 2, 2, 2, 3}, {20, 2, 3}, {4, 3, 1, 9, 9, 9}}) {
      ASSERT_TRUE(is_right_both_ways(
          {2, channels.in(), channels.out(), channels.groups, {same(5), width}, false, kExact}));
    }
  }
}

// Scratch that grew with the reach of the kernel, or with the padding, would be gigabytes here.
TEST_P(Convolutions, VastDilationsStridesAndPads) {
  const Axis dilated = {5, 3, 1, 100000, 100000, 100000};
  const Axis strided = {5, 3, 100000, 200000, 200000};
  for (const int groups : {1, 4, 16}) {
    for (const Axis& axis : {dilated, strided}) {
      ASSERT_TRUE(is_right_both_ways({1, 16, 16, groups, {axis, axis}, false, kExact}));
    }
    ASSERT_TRUE(is_right_both_ways({1, 16, 16, groups, {dilated, dilated}, true, kExact}));
    const Axis one_pixel = {1, 3, 100000};
    ASSERT_TRUE(is_right_both_ways({1, 16, 16, groups, {one_pixel, one_pixel}, true, kExact}));
  }
}

TEST_P(Convolutions, EveryKindWithEveryRequantizer) {
  for (ConvCase conv : every_conv_kind(1)) {
    for (const StageCase& stage : every_stage()) {
      conv.stage = stage;
      if (stage.kind >= Stage::kBytes) {
        ASSERT_TRUE(is_right_both_ways(conv));
      }
    }
  }
}

TEST_P(Convolutions, Im2ColWithEveryStage) {
  for (StageCase stage : every_stage()) {
    for (const bool wrapped : {false, true}) {
      stage.wrapped = wrapped && stage.kind != Stage::kDoNothing;
      ASSERT_TRUE(is_right(
          conv_trial({2, 10, 14, 2, {same(5), same(6, 3, 2)}, false, stage, Door::kIm2Col}), {2}));
    }
  }
}

TEST_P(Convolutions, Im2ColWithInt16AndTheCallersRowOffsets) {
  const auto t = conv_trial({2, 10, 14, 2, {same(5), same(6)}, false, kExact});
  const fbgemm::BlockingFactors factors = {3, 16, 16, 2, 7, 256, 64};
  using Patches = fbgemm::PackAWithIm2Col<u8, i16>;
  const GuardedBuffer<i32> row_offsets(Patches::rowOffsetBufferSize(&factors));
  Patches a(conv_params<2>(t->spec), t->input.data(), nullptr, t->spec.stage.a_zero_point,
            row_offsets.data(), false, &factors);
  fbgemm::PackBMatrix<i8, i16> b(fbgemm::matrix_op_t::Transpose, 90, 7, t->weights.data(), 45,
                                 nullptr, 2, &factors);
  const UserStage<float> stage = {
      [&](float* out, i32* in, const fbgemm::block_type_t& block, int ld_out, int ld_in) {
        t->stage.call_f(out, in, row_offsets.data(), block, ld_out, ld_in);
      }};
  t->c.reset();
  fbgemm::fbgemmPacked(a, b, t->c.data<float>(), t->c_buffer.data(), 14, stage, 0, 1, &factors);
  EXPECT_TRUE(t->c.is_right());
}

TEST_P(Convolutions, ExtremeValuesDontClip) {
  for (ConvCase conv : every_conv_kind(1)) {
    conv.stage = kExact;
    for (const int weight : {127, -128, 65, 33}) {
      conv.weight = [weight](i64) { return weight; };
      // In the last two, only the padding is large enough to overflow 16 bits.
      for (const auto& [value, padding] : {std::pair{255, 0}, {129, 129}, {128, 255}, {7, 255}}) {
        conv.input = [input = value](i64) { return input; };
        conv.stage.a_zero_point = padding;
        ASSERT_TRUE(is_right_both_ways(conv)) << value << " times " << weight;
      }
    }
  }
}

// The data that the cheap sequences without VNNI are for, and one input that rules them out.
TEST_P(Convolutions, NarrowRanges) {
  Random random;
  for (ConvCase conv : every_conv_kind()) {
    for (int round = 0; round < 6; ++round) {
      const int inputs = random.pick({31, 127, 255});
      const int weights = random.pick({7, 31, 63, 127});
      const int outlier = random.one_in(2) ? random.between(0, 300) / 4 : -1;
      conv.stage = kExact;
      conv.stage.a_zero_point = random.between(0, inputs);
      conv.input = [&](i64 at) { return at / 4 == outlier ? 255 : random.between(0, inputs); };
      conv.weight = [&](i64) { return random.between(-weights - 1, weights); };
      ASSERT_TRUE(is_right_both_ways(conv)) << inputs << " by " << weights;
    }
  }
}

TEST_P(Convolutions, OverflowSaturatesToTheRightSide) {
  for (ConvCase conv : every_conv_kind(1)) {
    for (const float multiplier : {1e6F, -1e30F}) {
      conv.stage = {.relu = multiplier < 0, .multiplier = multiplier};
      ASSERT_TRUE(is_right_both_ways(conv));
    }
  }
}

TEST_P(Convolutions, EmptySizes) {
  for (const auto& kinds : {every_conv_kind(0), every_other_conv_door(0)}) {
    for (const ConvCase& conv : kinds) ASSERT_TRUE(is_right_both_ways(conv, {3}));
  }
  const Axis only_padding = {0, 3, 1, 2, 2};
  for (const Door door : {Door::kFbgemmConv, Door::kIm2Col}) {
    for (const ConvCase& conv :
         std::vector<ConvCase>{{2, 0, 6, 2, {same(4), same(5)}, false, kExact, door},
                               {2, 6, 0, 2, {same(4), same(5)}, false, kExact, door},
                               {2, 6, 8, 1, {only_padding, same(5)}, false, kExact, door},
                               {2, 6, 6, 6, {same(5), only_padding}, false, kExact, door}}) {
      ASSERT_TRUE(is_right_both_ways(conv, {3}));
    }
  }
}

TEST_P(Convolutions, EachElementBelongsToOneThreadId) {
  for (const auto& kinds : {every_conv_kind(1), every_conv_kind(3), every_other_conv_door()}) {
    for (const ConvCase& conv : both_ways(kinds)) {
      const TrialPtr trial = conv_trial(conv);
      for (const int threads : {2, 5, 33}) ASSERT_TRUE(shares_are_disjoint(trial, threads));
    }
  }
}

TEST_P(Convolutions, ThreadsAtOnceShareTheWeights) {
  for (const auto& kinds : {every_conv_kind(), every_other_conv_door()}) {
    for (const ConvCase& conv : both_ways(kinds))
      ASSERT_TRUE(is_right(conv_trial(conv), {4, true}));
  }
}

TEST_P(Convolutions, ANextStageSeesEachResultOnce) {
  for (const ConvCase& conv : both_ways(every_conv_kind())) {
    if (conv.axes.size() != 2) continue;
    const auto t = conv_trial(conv);
    std::vector<u8> copy(t->c.span());
    i64 seen = 0;
    UserStage<u8, u8> next = {[&](u8* out, u8* in, const fbgemm::block_type_t& block, int ld, int) {
      EXPECT_TRUE(out == t->c.data<u8>() && in == out && ld == conv.out_channels);
      EXPECT_EQ(t->sums.group_of(block.col_start),
                t->sums.group_of(block.col_start + block.col_size - 1));
      for (int i = block.row_start; i < block.row_start + block.row_size; ++i) {
        std::copy_n(out + i * ld + block.col_start, block.col_size,
                    &copy[i * ld + block.col_start]);
        seen += block.col_size;
      }
    }};
    const StageData& data = t->stage;
    fbgemm::ReQuantizeOutput<false, Granularity::OUT_CHANNEL, i32, u8, i32, decltype(next)> stage(
        next, data.multipliers.data(), data.spec.c_zero_point, data.spec.a_zero_point,
        data.b_zero_points.data(), nullptr, data.col_offsets(), data.bias<i32>(), data.columns,
        data.groups);
    fbgemm::PackWeightsForConv<2> packed(conv_params<2>(conv), t->weights.data());
    t->c.reset();
    for (int id = 0; id < 3; ++id) {
      fbgemm::fbgemmConv(conv_params<2>(conv), t->input.data(), packed, t->c.data<u8>(),
                         t->c_buffer.data(), stage, id, 3);
    }
    ASSERT_TRUE(t->c.is_right()) << t->describe();
    EXPECT_EQ(seen, t->c.span()) << t->describe();
    EXPECT_TRUE(std::equal(copy.begin(), copy.end(), t->c.data<u8>())) << t->describe();
    EXPECT_EQ(stage.getRowOffsets(), nullptr);
  }
}

TEST_P(Convolutions, GroupwiseEntryPoint) {
  Random random;
  for (const int channels : {2, 4, 8, 16}) {
    for (int round = 0; round < 12; ++round) {
      const int groups = random.between(2, 12);
      const int stride = random.between(1, 2);
      ConvCase conv = {random.between(1, 2), groups * channels, groups * channels, groups};
      for (int d = random.pick({2, 2, 3}); d > 0; --d) {
        conv.axes.push_back(same(random.between(1, 6), 3, stride));
      }
      conv.stage = random_stage(random, Stage::kBytes, Stage::kBytesFloatBias);
      conv.stage.null_row_offsets = random.one_in(4);
      conv.door = random.pick({Door::kGroupwise, Door::kGroupwiseTapsFirst});
      ASSERT_TRUE(is_right(conv_trial(conv), {random.between(1, 3)}));
    }
  }
}

TEST_P(Convolutions, DepthwiseEntryPoints) {
  Random random;
  for (int round = 0; round < 60; ++round) {
    const int channels = random.between(1, 70);
    const int dimensions = random.pick({2, 2, 3});
    const int kernel = dimensions == 2 ? random.pick({3, 5, 7}) : 3;
    ConvCase conv = {random.between(1, 2), channels, channels * random.pick({1, 1, 2}), channels};
    for (int d = 0; d < dimensions; ++d) {
      conv.axes.push_back(same(random.between(1, 7), kernel, random.between(1, 2)));
    }
    conv.stage = random_stage(random, Stage::kBytes, Stage::kBytesFloatBias);
    // The bias may hold their term, whatever the zero point is.
    conv.stage.null_col_offsets = !conv.stage.null_bias && random.one_in(4);
    conv.door = Door::kDepthwise;
    ASSERT_TRUE(is_right(conv_trial(conv), {random.between(1, 3)}));
  }
}

TEST_P(Convolutions, TransposedWithManyPhases) {
  const ConvCase vocoder{1, 256, 128, 1, {{25, 16, 8, 8, 8}}, true};
  for (const ConvCase& conv : both_ways({vocoder})) EXPECT_TRUE(is_right(conv_trial(conv)));
}

}  // namespace
}  // namespace briskgemm::test
