// The sparse stages behind the engine. Split weights must give what the whole ones give.
#include <gtest/gtest.h>
#include <algorithm>
#include <cmath>

#include "briskgemm/outliers.h"
#include "fbgemm/Fbgemm.h"
#include "sparse/sparse_oracle.h"
#include "support/each_target.h"
#include "support/guarded_buffer.h"
#include "support/refusal.h"
#include "support/threads.h"

namespace briskgemm::test {
namespace {

using fbgemm::CompressedSparseColumn;
using fbgemm::matrix_op_t;
using PackedB = fbgemm::PackBMatrix<std::int8_t, std::int16_t>;
using PackedA = fbgemm::PackAWithRowOffset<std::uint8_t, std::int16_t>;
using PackedPatches = fbgemm::PackAWithIm2Col<std::uint8_t, std::int16_t>;
using Raw = fbgemm::DoNothing<std::int32_t, std::int32_t>;
using Copy = fbgemm::memCopy<>;
using ToBytes = fbgemm::ReQuantizeOutput<false, fbgemm::QuantizationGranularity::GROUP>;
using ToFloats = fbgemm::ReQuantizeForFloat<false, fbgemm::QuantizationGranularity::GROUP>;
template <class Next>
using Spmdm = fbgemm::DoSpmdmOnInpBuffer<typename Next::outType, std::int32_t, Next>;
template <class Next>
using SConv = fbgemm::DoSConvOnInpBuffer<typename Next::outType, std::int32_t, Next>;

constexpr int kOutputZero = 120;

OutlierOptions random_options(Random& random) {
  return {255, random.pick({0, 1, 2, 4, 8}), random.pick({128, 126, 100})};
}

// A quantized layer over a plain matrix of activations, and transposed weights.
struct Layer {
  int rows, columns, depth, groups;  // Columns and depth of one group.
  std::vector<std::uint8_t> a;
  std::vector<std::int8_t> weights;
  int a_zero;
  std::vector<std::int32_t> b_zeros;
  std::vector<float> scales;

  Layer(Random& random, int m, int n, int k, int g)
      : rows(m),
        columns(n),
        depth(k),
        groups(g),
        a(random.values<std::uint8_t>(m * g * k)),
        weights(random.values<std::int8_t>(g * n * k)),
        a_zero(random.between(0, 255)),
        b_zeros(random.values<std::int32_t>(g, -3, 3)),
        scales(random.values<float>(g, 0.0005F, 0.001F)) {}

  std::int64_t sum(int i, int j) const {
    const int g = j / columns;
    std::int64_t total = 0;
    for (int k = 0; k < depth; ++k) {
      total += (a[(i * groups + g) * depth + k] - a_zero) * (weights[j * depth + k] - b_zeros[g]);
    }
    return total;
  }

  // Runs both requantizers behind add_outliers(next), on packers from make_packer().
  template <class MakePacker, class AddOutliers>
  void expect_exact(const SplitWeights& split, int threads, const MakePacker& make_packer,
                    const AddOutliers& add_outliers) const {
    const int n = groups * columns;
    std::vector<std::int32_t> offsets = split.column_sums;
    for (int j = 0; j < n; ++j) offsets[j] -= depth * b_zeros[j / columns];
    PackedB b(matrix_op_t::Transpose, groups * depth, columns, split.dense.data(), depth, nullptr,
              groups);
    const GuardedBuffer<std::uint8_t> bytes(rows * n);
    const GuardedBuffer<float> floats(rows * n);
    const GuardedBuffer<std::int32_t> buffer(rows * n);
    run_at_once(threads, [&](int id) {
      auto packer = make_packer();
      fbgemm::DoNothing<> after_bytes;
      ToBytes to_bytes(after_bytes, scales.data(), kOutputZero, a_zero, b_zeros.data(),
                       packer.getRowOffsetBuffer(), offsets.data(), nullptr, n, groups);
      fbgemm::fbgemmPacked(packer, b, bytes.data(), buffer.data(), n, add_outliers(to_bytes), id,
                           threads);
      fbgemm::DoNothing<float, float> after_floats;
      ToFloats to_floats(after_floats, 1, scales.data(), a_zero, b_zeros.data(),
                         packer.getRowOffsetBuffer(), offsets.data(), nullptr, n, groups);
      fbgemm::fbgemmPacked(packer, b, floats.data(), buffer.data(), n, add_outliers(to_floats), id,
                           threads);
    });
    for (int at = 0; at < rows * n; ++at) {
      const float y = static_cast<float>(sum(at / n, at % n)) * scales[at % n / columns];
      ASSERT_EQ(floats[at], y) << "row " << at / n << ", column " << at % n;
      ASSERT_EQ(bytes[at], std::clamp<long>(std::lrint(y) + kOutputZero, 0, 255)) << at;
    }
  }
};

using SparseStages = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(SparseStages);

TEST_P(SparseStages, SpmdmRunsInFrontOfEitherRequantizer) {
  Random random(1);
  for (int round = 0; round < 30 && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    // The first round spans several of the engine's blocks each way.
    const int m = round == 0 ? 530 : random.between(1, random.pick({3, 80}));
    const int n = round == 0 ? 300 : random.between(1, 100);
    const int k = round == 0 ? 21 : random.between(1, 100);
    const int groups = random.pick({1, 2, 3});
    const Layer layer(random, m, n, k, groups);
    const GuardedBuffer<std::uint8_t> a(layer.a);
    const int lda = groups * k;
    const SplitWeights split = split_outliers(matrix_op_t::Transpose, lda, n, layer.weights.data(),
                                              k, groups, random_options(random));
    layer.expect_exact(
        split, random.pick({1, 2, 5}),
        [&] { return PackedA(matrix_op_t::NoTranspose, m, lda, a.data(), lda, nullptr, groups); },
        [&]<class Next>(Next& next) {
          return Spmdm<Next>(next, a.data(), lda, split.outliers, groups);
        });
  }
}

TEST_P(SparseStages, SparseConvRunsInFrontOfEitherRequantizer) {
  Random random(2);
  for (int round = 0; round < 20 && !HasFailure(); ++round) {
    const fbgemm::conv_param_t<2> conv = random_conv(random);
    SCOPED_TRACE(conv.toString());
    const int inputs = conv.IC / conv.G;
    Layer layer(random, conv.MB * conv.OUT_DIM[0] * conv.OUT_DIM[1], conv.OC / conv.G,
                conv.K[0] * conv.K[1] * inputs, conv.G);
    const GuardedBuffer<std::uint8_t> image(
        random.values<std::uint8_t>(conv.MB * conv.IN_DIM[0] * conv.IN_DIM[1] * conv.IC));
    for (int at = 0; at < static_cast<int>(layer.a.size()); ++at) {
      const int tap = at % layer.depth / inputs;
      const int channel = at / layer.depth % conv.G * inputs + at % inputs;
      layer.a[at] = tap_value(conv, image.data(), layer.a_zero, at / layer.depth / conv.G,
                              tap / conv.K[1], tap % conv.K[1], channel);
    }
    const SplitWeights split = split_outliers(conv, layer.weights.data(), random_options(random));
    layer.expect_exact(
        split, random.pick({1, 2, 5}),
        [&] { return PackedPatches(conv, image.data(), nullptr, layer.a_zero); },
        [&]<class Next>(Next& next) {
          return SConv<Next>(next, image.data(), conv, layer.a_zero, split.outliers);
        });
  }
}

TEST_P(SparseStages, RawSumsIncludeTheOutliers) {
  Random random(3);
  constexpr int kM = 37, kN = 45, kK = 50;
  Layer layer(random, kM, kN, kK, 1);
  layer.a_zero = layer.b_zeros[0] = 0;
  const SplitWeights split =
      split_outliers(matrix_op_t::Transpose, kK, kN, layer.weights.data(), kK, 1, {255, 4, 128});
  PackedA a(matrix_op_t::NoTranspose, kM, kK, layer.a.data(), kK);
  PackedB b(matrix_op_t::Transpose, kK, kN, split.dense.data(), kK);
  const auto expect = [&](const auto& stage) {
    const GuardedBuffer<std::int32_t> c(kM * kN);
    fbgemm::fbgemmPacked(a, b, c.data(), c.data(), kN, stage, 0, 1);
    for (int at = 0; at < kM * kN; ++at) ASSERT_EQ(c[at], layer.sum(at / kN, at % kN)) << at;
  };
  Raw raw;
  Copy copy(raw);
  expect(Spmdm<Copy>(copy, layer.a.data(), kK, split.outliers));
  expect(fbgemm::DoSpmdmOnInpBuffer<>(raw, layer.a.data(), kK, split.outliers));
}

TEST(SparseStageChecks, SpmdmRefusesBeforeAnythingIsWritten) {
  const std::vector<std::uint8_t> a(5 * 8);
  const std::vector<std::int8_t> weights(8 * 3);
  PackedA packed_a(matrix_op_t::NoTranspose, 5, 8, a.data(), 8, nullptr, 2);
  PackedB packed_b(matrix_op_t::NoTranspose, 8, 3, weights.data(), 3, nullptr, 2);
  const GuardedBuffer<std::int32_t> c(5 * 6);
  Raw raw;
  Copy copy(raw);
  const auto call = [&](const CompressedSparseColumn& b, int lda, int groups) {
    return [&, b, lda, groups] {
      fbgemm::fbgemmPacked(packed_a, packed_b, c.data(), c.data(), 6,
                           Spmdm<Copy>(copy, a.data(), lda, b, groups), 0, 1);
    };
  };
  EXPECT_NO_THROW(call({4, 6}, 8, 2)());
  EXPECT_NO_THROW(call({8, 6}, 8, 1)());
  c.make_read_only();
  EXPECT_TRUE(refuses(call({4, 6}, 8, 1), {"groups = 1", "groups = 2"}));
  EXPECT_TRUE(refuses(call({4, 6}, 8, 0), {"groups is 0"}));
  EXPECT_TRUE(refuses(call({4, 7}, 8, 2), {"groups = 2", "7 columns"}));
  EXPECT_TRUE(refuses(call({4, 8}, 8, 2), {"4 x 8", "4 x 6"}));
  EXPECT_TRUE(refuses(call({4, 6}, 7, 2), {"lda is 7"}));
  CompressedSparseColumn last_is_bad(4, 6);
  last_is_bad.ColPtr()[6] = 1;
  last_is_bad.Values() = {1};
  last_is_bad.RowIdx() = {4};
  EXPECT_TRUE(refuses(call(last_is_bad, 8, 2), {"RowIdx()[0] is 4"}));

  const CompressedSparseColumn sound(4, 6);
  const Spmdm<Copy> stage(copy, a.data(), 8, sound, 2);
  EXPECT_TRUE(
      refuses([&] { stage.f<fbgemm::inst_set_t::avx2>(c.data(), c.data(), {0, 5, 2, 2}, 6, 6); },
              {"group"}));
  // A stage further down is asked too.
  Spmdm<Copy> inner(copy, a.data(), 8, last_is_bad, 2);
  const Spmdm<Spmdm<Copy>> outer(inner, a.data(), 8, sound, 2);
  EXPECT_TRUE(refuses([&] { outer.check_product(5, 6, 4, 2); }, {"RowIdx()"}));
}

TEST(SparseStageChecks, SparseConvRefusesBeforeAnythingIsWritten) {
  const fbgemm::conv_param_t<2> conv(1, 2, 4, {3, 3}, 2, {2, 2}, {1, 1}, {});
  const std::vector<std::uint8_t> image(3 * 3 * 2);
  const std::vector<std::int8_t> weights(4 * 4);
  PackedPatches a(conv, image.data());
  PackedB b(matrix_op_t::Transpose, 8, 2, weights.data(), 4, nullptr, 2);
  const GuardedBuffer<std::int32_t> c(4 * 4);
  CompressedSparseColumn outliers(4, 4);
  fbgemm::conv_param_t<2> stage_conv = conv;
  Raw raw;
  Copy copy(raw);
  const auto call = [&] {
    fbgemm::fbgemmPacked(a, b, c.data(), c.data(), 4,
                         SConv<Copy>(copy, image.data(), stage_conv, 0, outliers), 0, 1);
  };
  EXPECT_NO_THROW(call());
  c.make_read_only();
  outliers.ColPtr()[4] = 1;
  outliers.Values() = {1};
  outliers.KHs() = outliers.KWs() = {1};
  outliers.ICs() = {2};
  EXPECT_TRUE(refuses(call, {"ICs()[0] is 2"}));
  stage_conv.MB = 2;
  EXPECT_TRUE(refuses(call, {"8 pixels", "4 x 4"}));
}

TEST(SparseStageChecks, RefusesSumsThatCouldOverflowTogetherWithTheDenseOnes) {
  constexpr int kDepth = 32768;
  const std::vector<std::uint8_t> a(kDepth, 255);
  const std::vector<std::int8_t> dense(kDepth, -128);
  PackedA packed_a(matrix_op_t::NoTranspose, 1, kDepth, a.data(), kDepth);
  const PackedB packed_b(matrix_op_t::NoTranspose, kDepth, 1, dense.data(), 1);
  Raw end;
  Copy copy(end);
  std::int32_t c = 0;
  const auto run_with = [&](int entries) {
    CompressedSparseColumn outliers(kDepth, 1);
    outliers.ColPtr() = {0, entries};
    outliers.RowIdx().resize(entries);
    outliers.Values().resize(entries, -128);
    fbgemm::fbgemmPacked(packed_a, packed_b, &c, &c, 1,
                         Spmdm<Copy>(copy, a.data(), kDepth, outliers), 0, 1);
  };
  run_with(65792 - kDepth);
  EXPECT_EQ(c, 65792 * 255 * -128);
  EXPECT_TRUE(refuses([&] { run_with(65793 - kDepth); }, {"33025 entries", "overflow"}));
}

TEST(SparseStageAlone, LeavesItsSumsInTheBuffer) {
  const std::uint8_t a[] = {2, 3};
  const std::int8_t dense[] = {5, 7};
  CompressedSparseColumn outliers(2, 1);
  outliers.ColPtr() = {0, 1};
  outliers.RowIdx() = {1};
  outliers.Values() = {100};
  PackedA packed_a(matrix_op_t::NoTranspose, 1, 2, a, 2);
  const PackedB packed_b(matrix_op_t::NoTranspose, 2, 1, dense, 1);
  Raw end;
  std::int32_t c = -1, buffer = -1;
  fbgemm::fbgemmPacked(packed_a, packed_b, &c, &buffer, 1, Spmdm<Raw>(end, a, 2, outliers), 0, 1);
  EXPECT_EQ(buffer, 2 * 5 + 3 * 107);
  EXPECT_EQ(c, -1);
}

}  // namespace
}  // namespace briskgemm::test
