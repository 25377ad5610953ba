// A call that has no right result is refused with its cause, before anything is written.
#include <gtest/gtest.h>
#include <algorithm>
#include <vector>

#include "briskgemm/outliers.h"
#include "fbgemm/FbgemmFP32.h"
#include "fbgemm/problem.h"

namespace briskgemm::test::problems {
namespace {

TEST(Refusals, TermsThatNothingSupplies) {
  Problem p(three_by_three({.groups = 4}));
  p.b_zeros = {0, 0, 5, 0};
  const ToBytes<> stage = p.to_bytes(p.ones.data());
  const std::vector<i32> sums(4);
  const auto own_sums = [&](u8* c) {
    stage.f<fbgemm::inst_set_t::avx2>(c, sums.data(), {0, 1, 0, 4}, 4, 4);
  };
  EXPECT_TRUE(refuses_cleanly(4, own_sums, {"Bq_zero_point[2]", "row_offsets is null"}));

  const auto depthwise = [&](u8* c) {
    fbgemm::depthwise_2d_same_pad<Scope::OUT_CHANNEL, i32>(
        1, 5, 5, 4, 4, 1, 1, p.a_zero, p.image.data(), p.b_zeros.data(), {4, 9, p.weights.data()},
        p.ones.data(), kOutputZero, c, /*col_offsets=*/nullptr, /*bias=*/nullptr);
  };
  EXPECT_TRUE(refuses_cleanly(100, depthwise, {"A_zero_point", "col_offsets is null"}));
}

TEST(Refusals, SumsThatCannotFit32Bits) {
  Problem wide(matrix({.rows = 2, .depth = 300, .columns = 4200}));
  wide.b_zeros.back() = 1 << 20;
  EXPECT_TRUE(product_refuses(wide, wide.plain_packer(), wide.to_floats(),
                              {"Bq_zero_point[4199]", "32 bits"}));

  // A subclass gets int32 sums that hold the weights' zero point term.
  Problem deep(three_by_three({.in = 4000, .out = 3, .side = 3}));
  push_to_extremes(deep);
  EXPECT_TRUE(convolution_refuses(deep, Subclass(deep.to_floats()), {"Bq_zero_point[0]", "36000"}));
}

TEST(Refusals, AGroupStageThatDisagreesWithTheWeights) {
  using Stage = ToBytes<Scope::GROUP>;
  Problem p(matrix({.rows = 3, .depth = 4, .columns = 6, .groups = 2}));
  const auto stage = [&](u32 columns, int groups) {
    return Stage(end_of_bytes, p.ones.data(), 0, 0, nullptr, nullptr, nullptr, nullptr, columns,
                 groups);
  };
  const fbgemm::CompressedSparseColumn none(p.depth, p.columns);
  for (Stage wrong : {stage(12, 1), stage(12, 3), stage(24, 2), stage(6, 2), stage(13, 2)}) {
    EXPECT_TRUE(product_refuses(p, p.plain_packer(), wrong, {"nCol"}));
    EXPECT_TRUE(convolution_refuses(p, wrong, {"nCol"}));
    const AddOutliers<Stage> sparse(wrong, p.image.data(), p.shape.IC, none, p.shape.G);
    EXPECT_TRUE(product_refuses(p, p.plain_packer(), sparse, {"nCol"}));
  }
  const Stage one_group = stage(12, 1);
  EXPECT_TRUE(product_refuses(p, p.plain_packer(), Forward<Stage>{one_group}, {"nCol", "12"}));
}

TEST(Refusals, AZeroPointOfAThatDiffersFromTheStages) {
  Problem p(three_by_three({.groups = 2}));
  ToFloats stage = p.to_floats();
  fbgemm::PackAWithIm2Col<u8> other(p.shape, p.image.data(), nullptr, 36);
  EXPECT_TRUE(product_refuses(p, other, stage, {"a_zero_pt", "36", "37"}));
  EXPECT_TRUE(product_refuses(p, other, Forward<ToFloats>{stage}, {"a_zero_pt", "36", "37"}));

  const SplitWeights split = split_outliers(p.shape, p.weights.data(), {.largest_dense_weight = 9});
  const AddConvOutliers pads_with_36(stage, p.image.data(), p.shape, 36, split.outliers);
  fbgemm::PackAWithIm2Col<u8> same(p.shape, p.image.data(), nullptr, p.a_zero);
  EXPECT_TRUE(product_refuses(p, same, pads_with_36, {"A_zero_point", "36", "37"}));
  EXPECT_TRUE(product_refuses(p, other, pads_with_36, {"a_zero_pt", "36", "37"}));

  const auto groupwise = [&](u8* c) { convolve_groupwise(p, 36, p.to_bytes(p.ones.data()), c); };
  EXPECT_TRUE(refuses_cleanly(i64{p.rows} * p.columns, groupwise, {"a_zero_point", "36", "37"}));

  Problem m(matrix({.rows = 2, .depth = 3, .columns = 4}));
  const Floats reals(6, 1);
  fbgemm::PackAWithQuantRowOffset<u8> quantizing(kPlain, 2, 3, reals.data(), 3, nullptr, 1, 36);
  EXPECT_TRUE(product_refuses(m, quantizing, m.to_floats(), {"zero_pt", "36", "37"}));
  const ToFloats no_offsets(end_of_floats, 1, m.ones.data(), 0, nullptr, nullptr, nullptr, nullptr,
                            4);
  EXPECT_TRUE(product_refuses(m, quantizing, no_offsets, {"zero_pt", "col_offsets is null"}));
}

TEST(Refusals, AnOutputSizeThatDoesNotFollowFromTheOtherFields) {
  Problem p(three_by_three({}));
  const Floats expected = p.expected_floats();
  const SplitWeights split = split_outliers(p.shape, p.weights.data());
  p.shape.OUT_DIM[1] = 4;
  EXPECT_TRUE(convolution_refuses(p, p.to_floats(), {"OUT_DIM", "4", "5"}));
  EXPECT_TRUE(
      refuses([&] { const fbgemm::PackAWithIm2Col<u8> a(p.shape, p.image.data()); }, {"OUT_DIM"}));
  const auto groupwise = [&](u8* c) {
    convolve_groupwise(p, p.a_zero, p.to_bytes(p.ones.data()), c);
  };
  EXPECT_TRUE(refuses_cleanly(i64{p.rows} * p.columns, groupwise, {"OUT_DIM"}));
  const auto sparse = [&](u8* c) {
    split.outliers.SparseConv(p.shape, {0, 1, 0, 4}, p.image.data(), 0, false,
                              reinterpret_cast<i32*>(c), 4);
  };
  EXPECT_TRUE(refuses_cleanly(16, sparse, {"OUT_DIM"}));

  // A caller may keep it in step with the image.
  p.shape = three_by_three({.side = 3});
  p.shape.IN_DIM = p.shape.OUT_DIM = {5, 5};
  EXPECT_EQ(p.convolve(p.to_floats()), expected);
}

TEST(Refusals, AnOutputThatOverlapsTheActivations) {
  Problem p(matrix({.rows = 4, .depth = 8, .columns = 8}));
  ToBytes<> stage = p.to_bytes(p.ones.data());
  const Weights b = p.packed();
  const fbgemm::PackWeightsForConv<2> w(p.shape, p.weights.data());
  const fbgemm::CompressedSparseColumn none(8, 8);
  // A is the middle third of the memory.
  const auto multiply = [&](u8* memory, int c_offset, const auto& first_stage) {
    fbgemm::PackAMatrix<u8> a(kPlain, 4, 8, memory + 32, 8);
    fbgemm::fbgemmPacked(a, b, memory + c_offset, nullptr, 8, first_stage, 0, 1);
  };
  for (const int offset : {1, 32, 63}) {
    const auto fused = [&](u8* memory) { multiply(memory, offset, stage); };
    const auto sparse = [&](u8* memory) {
      multiply(memory, offset, AddOutliers<ToBytes<>>(stage, memory + 32, 8, none));
    };
    const auto convolve = [&](u8* memory) {
      fbgemm::fbgemmConv(p.shape, memory + 32, w, memory + offset, nullptr, stage, 0, 1);
    };
    EXPECT_TRUE(refuses_cleanly(96, fused, {"overlaps"}));
    EXPECT_TRUE(refuses_cleanly(96, sparse, {"overlaps"}));
    EXPECT_TRUE(refuses_cleanly(96, convolve, {"overlaps"}));
  }
  const auto in_place = [&](u8* memory) { multiply(memory, 32, Forward<ToBytes<>>{stage}); };
  EXPECT_TRUE(refuses_cleanly(96, in_place, {"overlaps"}));

  Bytes memory(96);
  std::ranges::copy(p.image, memory.begin() + 32);
  multiply(memory.data(), 64, stage);
  EXPECT_EQ(Bytes(memory.begin() + 64, memory.end()), p.multiply(p.plain_packer(), stage));
}

TEST(Refusals, TransposeOnlyWhereItIsAmbiguous) {
  const Floats values{1, 2, 3, 4};
  const fbgemm::PackedGemmMatrixFP32 column(kPlain, 2, 1, 1, values.data());
  const auto ambiguous = [&](u8* c) {
    fbgemm::cblas_gemm_compute(kTransposed, 2, values.data(), column, 0,
                               reinterpret_cast<float*>(c));
  };
  EXPECT_TRUE(refuses_cleanly(8, ambiguous, {"Transpose", "NoTranspose", "briskgemm::matmul"}));

  Floats c(4);
  fbgemm::cblas_gemm_compute(kTransposed, 1, values.data(), column, 0, c.data());
  EXPECT_EQ(c, (Floats{5, 0, 0, 0}));
  const fbgemm::PackedGemmMatrixFP32 row(kPlain, 1, 2, 1, values.data());
  fbgemm::cblas_gemm_compute(kTransposed, 2, &values[2], row, 0, c.data());
  EXPECT_EQ(c, (Floats{3, 6, 4, 8}));
}

}  // namespace
}  // namespace briskgemm::test::problems
