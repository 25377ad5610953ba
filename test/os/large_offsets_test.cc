// Operands that reach past 4 GiB. Only the pages that are touched take memory.
#include <gtest/gtest.h>

#include "briskgemm/matmul.h"
#include "fbgemm/FbgemmFP16.h"
#include "os/child.h"
#include "support/entry_points.h"

namespace briskgemm::test {
namespace {

class LargeOffsets : public testing::Test {
  void SetUp() override {
    if (emulated()) GTEST_SKIP() << "the emulator spends time and memory on each page it maps";
  }
};

void expect_right_on_each_target(const TrialPtr& trial) {
  on_each_target([&] {
    EXPECT_TRUE(is_right(trial));
    EXPECT_TRUE(is_right(trial, {3}));
  });
}

TEST_F(LargeOffsets, InInt8Gemm) {
  in_child([] {
    // Many rows a little apart, and a few so far apart that one register tile spans it all.
    for (const auto& [rows, gap] : {std::pair{300, 1 << 24}, {7, 1 << 30}}) {
      for (StageCase stage : every_output()) {
        const Packer packer =
            stage.kind == Stage::kFloat ? Packer::kQuantizing : Packer::kRowOffset;
        for (const int n : {2, 37}) {
          expect_right_on_each_target(int8_trial({.m = rows,
                                                  .n = n,
                                                  .k = 70,
                                                  .stage = stage,
                                                  .packer = packer,
                                                  .a_gap = gap,
                                                  .c_gap = gap}));
        }
        stage.wrapped = true;
        expect_right_on_each_target(int8_trial({.m = rows, .stage = stage, .c_gap = gap}));
        expect_right_on_each_target(int8_trial(
            {.k = rows, .packer = packer, .transpose_a = true, .a_gap = gap, .b_gap = gap}));
      }
      expect_right_on_each_target(int8_trial({.n = rows, .transpose_b = true, .b_gap = gap}));
    }
  });
}

TEST_F(LargeOffsets, SlowInTheImagesOfAConvolution) {
  in_child([] {
    const Axis tall = same(9'000'000, 3, 2'999'999);
    const Axis sparse = same(20000, 3, 4999);
    const Axis dilated = {20000, 3, 9000, 1, 1, 9000};
    for (const int groups : {1, 4, 16}) {
      for (const ConvCase& conv : both_ways(
               {{1, 16, 16, groups, {sparse, sparse}},
                {1, 16, 16, groups, {dilated, dilated}},
                {1, 16, 16, groups, {tall, same(40)}},
                {1, 16, 16, groups, {{20000, 1, 4999}, {20000, 1, 4999}}},
                {2, 16, 16, groups, {same(400'000'000, 3, 99'999'999)}},
                {1, 16, 16, groups, {same(700, 3, 699), same(700, 3, 699), same(700, 3, 699)}},
                {1, 16, 16, groups, {sparse, sparse}, false, {}, Door::kIm2Col}})) {
        expect_right_on_each_target(conv_trial(conv));
      }
    }
  });
}

// Dense operands have no gaps, so these run only the last of many ids.
constexpr int kIds = 1 << 14;

TEST_F(LargeOffsets, InFloatGemm) {
  in_child([] {
    constexpr int kSize = 32;
    constexpr int kRows = 40'000'000;
    constexpr i64 kLastRow = i64{kRows - 1} * kSize;
    const GuardedBuffer<float> a(kLastRow + kSize);
    const GuardedBuffer<float> c(kLastRow + kSize);
    const std::vector<float> b(kSize * kSize, 2);
    const fbgemm::PackedGemmMatrixFP16 packed(kPlain, kSize, kSize, 1, b.data());
    a[kLastRow + kSize - 1] = 3;  // The last element whether or not A is transposed.
    on_each_target([&] {
      c[kLastRow + kSize - 1] = 1;
      fbgemm::cblas_gemm_compute(kPlain, kRows, a.data(), packed, 1, c.data(), kIds - 1, kIds);
      EXPECT_EQ(c[kLastRow + kSize - 1], 7);
      matmul(Matrix(a.data(), kSize, kRows).transposed(), Matrix(b.data(), kSize, kSize),
             Matrix(c.data(), kRows, kSize), {.beta = 1}, kIds - 1, kIds);
      EXPECT_EQ(c[kLastRow + kSize - 1], 13);
    });
  });
}

TEST_F(LargeOffsets, InTheOutputOfAConvolution) {
  in_child([] {
    for (const int groups : {1, 8, 32}) {
      for (const bool transposed : {false, true}) {
        const ConvCase conv = {kIds * 4, 32, 32, groups, {same(48), same(48)}, transposed};
        const i64 size = i64{conv.batch} * 48 * 48 * 32;
        const GuardedBuffer<u8> input(size);
        const GuardedBuffer<u8> output(size);
        const std::vector<i8> weights(32 * 9 * 32, 2);
        fbgemm::PackWeightsForConv<2> packed(conv_params<2>(conv), weights.data());
        const float multiplier = 1;
        const i32 zero = 0;
        fbgemm::DoNothing<> last;
        fbgemm::ReQuantizeOutput<false> stage(last, &multiplier, 1, 0, &zero, nullptr, nullptr,
                                              nullptr, 32, groups);
        input[size - 1] = 3;
        on_each_target([&] {
          output[size - 1] = 0;
          fbgemm::fbgemmConv(conv_params<2>(conv), input.data(), packed, output.data(), nullptr,
                             stage, kIds - 1, kIds);
          EXPECT_EQ(output[size - 1], 7) << groups << " groups";
        });
      }
    }
  });
}

}  // namespace
}  // namespace briskgemm::test
