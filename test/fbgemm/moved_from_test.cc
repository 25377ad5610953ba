// An object that has been moved from either still works or refuses, and never reaches into the
// object that it was moved to.
#include <gtest/gtest.h>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "fbgemm/Fbgemm.h"
#include "fbgemm/FbgemmFP32.h"
#include "support/refusal.h"
#include "support/short_names.h"

// NOLINTBEGIN(bugprone-use-after-move,performance-move-const-arg): that is what these tests do.
namespace briskgemm::test {
namespace {

using fbgemm::PackedGemmMatrixFP32;

static_assert(!std::is_move_constructible_v<fbgemm::PackBMatrix<std::int8_t>>);
static_assert(std::is_nothrow_move_constructible_v<PackedGemmMatrixFP32>);

float times_one(const PackedGemmMatrixFP32& b) {
  const float one = 1;
  float product = 0;
  fbgemm::cblas_gemm_compute(kPlain, 1, &one, b, 0, &product);
  return product;
}

void expect_refuses_every_use(PackedGemmMatrixFP32& b) {
  float seven = 7;
  EXPECT_TRUE(refuses([&] { times_one(b); }, {"moved"}));
  EXPECT_TRUE(refuses([&] { b.packFromSrc(kPlain, 1, &seven); }, {"moved"}));
  EXPECT_TRUE(refuses([&] { b.packFromSrc(kPlain, &seven); }, {"moved"}));
  EXPECT_TRUE(refuses([&] { b.unpackFromSrc(kPlain, &seven); }, {"moved"}));
  EXPECT_TRUE(refuses([&] { b.unpack(&seven, kPlain); }, {"moved"}));
  EXPECT_TRUE(refuses([&] { b(0, 0); }, {"moved"}));
  EXPECT_EQ(b.pmat(), nullptr);
  EXPECT_EQ(b.matSize(), 0);
  EXPECT_EQ(b.numBrow(), 0);
}

TEST(MovedFrom, FloatWeightsRefuseUntilTheyAreAssignedTo) {
  const float two = 2;
  std::vector<float> storage(16, two);
  for (const bool borrows : {false, true}) {
    PackedGemmMatrixFP32 first =
        borrows ? PackedGemmMatrixFP32(1, 1, 1, 1, 16, 1, 1, 16, 1, storage.data())
                : PackedGemmMatrixFP32(kPlain, 1, 1, 1, &two);
    PackedGemmMatrixFP32 second = std::move(first);
    expect_refuses_every_use(first);
    EXPECT_EQ(times_one(second), 2);

    first = std::move(second);
    expect_refuses_every_use(second);
    PackedGemmMatrixFP32& itself = first;
    first = std::move(itself);
    EXPECT_EQ(times_one(first), 2);
  }
}

template <class Weights>
void expect_still_unpacks(Weights first, const std::vector<std::int8_t>& plain) {
  std::optional<Weights> second = std::move(first);
  *second = std::move(first);
  second.reset();
  std::vector<std::int8_t> unpacked(plain.size());
  first.unpack(unpacked.data());
  EXPECT_EQ(unpacked, plain);
}

TEST(MovedFrom, ConvolutionWeightsKeepWorking) {
  const fbgemm::conv_param_t<2> conv(1, 1, 1, {3, 3}, 1, {3, 3}, {1, 1}, {0, 0, 0, 0});
  const std::vector<std::int8_t> plain = {1, 2, 3, 4, 5, 6, 7, 8, 9};
  expect_still_unpacks(fbgemm::PackWeightsForConv<2>(conv, plain.data()), plain);
  expect_still_unpacks(fbgemm::PackWeightMatrixForGConv<std::int8_t>(kPlain, conv, plain.data()),
                       plain);
  expect_still_unpacks(fbgemm::PackedDepthWiseConvMatrix(1, 9, plain.data()), plain);
}

TEST(MovedFrom, AnOutlierMatrixRefuses) {
  fbgemm::CompressedSparseColumn first(1, 1);
  const fbgemm::CompressedSparseColumn second = std::move(first);
  const fbgemm::conv_param_t<2> conv(1, 1, 1, {1, 1}, 1, {1, 1}, {1, 1}, {0, 0, 0, 0});
  const std::uint8_t a = 1;
  std::int32_t c = 0;
  EXPECT_TRUE(refuses([&] { first.SpMDM({0, 1, 0, 1}, &a, 1, false, &c, 1); }, {"empty"}));
  EXPECT_TRUE(
      refuses([&] { first.SparseConv(conv, {0, 1, 0, 1}, &a, 0, false, &c, 1); }, {"0 col"}));
  EXPECT_EQ(first.Density(), 0);
  EXPECT_EQ(second.NumOfCols(), 1U);
}

}  // namespace
}  // namespace briskgemm::test
// NOLINTEND(bugprone-use-after-move,performance-move-const-arg)
