// No term of a product or convolution is dropped or wraps: the result is right, or the call is
// refused with its cause before anything is written.
#include <gtest/gtest.h>
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <numeric>
#include <vector>

#include "base/numbers.h"
#include "briskgemm/matmul.h"
#include "briskgemm/outliers.h"
#include "fbgemm/Fbgemm.h"
#include "fbgemm/FbgemmFP32.h"
#include "support/each_target.h"
#include "support/float_modes.h"
#include "support/random.h"
#include "support/refusal.h"
#include "support/short_names.h"
#include "support/threads.h"

namespace briskgemm::test {
namespace {

using WholeTerms = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(WholeTerms);

using Scope = fbgemm::QuantizationGranularity;
using Shape = fbgemm::conv_param_t<2>;
using Bytes = std::vector<u8>;
using Floats = std::vector<float>;
using Weights = fbgemm::PackBMatrix<i8>;
using ToFloats = fbgemm::ReQuantizeForFloat<false, Scope::OUT_CHANNEL>;
template <Scope kScope = Scope::OUT_CHANNEL, class Bias = i32>
using ToBytes = fbgemm::ReQuantizeOutput<false, kScope, Bias>;
template <class Next>
using AddOutliers = fbgemm::DoSpmdmOnInpBuffer<typename Next::outType, i32, Next>;
using AddConvOutliers = fbgemm::DoSConvOnInpBuffer<float, i32, ToFloats>;

constexpr int kOutputZero = 128;
constexpr u8 kUnwritten = 77;

fbgemm::DoNothing<> end_of_bytes;
fbgemm::DoNothing<float, float> end_of_floats;

// A user's stage, which hides `next` from the library. It passes one row at a time.
template <class Next>
struct Forward {
  using outType = typename Next::outType;
  using inpType = i32;

  template <fbgemm::inst_set_t kSet>
  int f(outType* out, i32* sums, const fbgemm::block_type_t& block, int ld_out, int ld_in) const {
    for (int i = 0; i < block.row_size; ++i) {
      const fbgemm::block_type_t row{block.row_start + i, 1, block.col_start, block.col_size};
      next.template f<kSet>(out, sums + i64{i} * ld_in, row, ld_out, ld_in);
    }
    return 0;
  }

  const Next& next;
};

struct Subclass : ToFloats {
  explicit Subclass(const ToFloats& base) : ToFloats(base) {}
};

// Every product here is a convolution too, so one naive loop gives all the right values.
struct Problem {
  explicit Problem(const Shape& geometry)
      : shape(geometry),
        rows(shape.MB * shape.OUT_DIM[0] * shape.OUT_DIM[1]),
        columns(shape.OC),
        depth(shape.K[0] * shape.K[1] * shape.IC / shape.G),
        image(random.values<u8>(i64{shape.MB} * shape.IN_DIM[0] * shape.IN_DIM[1] * shape.IC)),
        weights(random.values<i8>(i64{columns} * depth)),
        b_zeros(random.values<i32>(columns, -128, 127)),
        ones(columns, 1) {}

  // The index in the image along one axis, or -1 for padding.
  int position(int axis, int output, int tap) const {
    const int reach = tap * shape.dilation[axis];
    int at = output * shape.stride[axis] + reach - shape.pad[axis];
    if (shape.transposed) {
      const int spread = output + shape.pad[axis] - reach;
      at = spread % shape.stride[axis] == 0 ? spread / shape.stride[axis] : -1;
    }
    return at >= 0 && at < shape.IN_DIM[axis] ? at : -1;
  }

  // The sum of (activation - its zero point) * (weight - its zero point).
  i64 centred_sum(int row, int column) const {
    const int channels = shape.IC / shape.G;
    const int first_channel = column / (columns / shape.G) * channels;
    const i64 batch = row / (shape.OUT_DIM[0] * shape.OUT_DIM[1]);
    i64 sum = 0;
    for (int tap = 0; tap < shape.K[0] * shape.K[1]; ++tap) {
      const int y = position(0, row / shape.OUT_DIM[1] % shape.OUT_DIM[0], tap / shape.K[1]);
      const int x = position(1, row % shape.OUT_DIM[1], tap % shape.K[1]);
      if (y < 0 || x < 0) continue;
      const i64 pixel = (batch * shape.IN_DIM[0] + y) * shape.IN_DIM[1] + x;
      const u8* const a = &image[pixel * shape.IC + first_channel];
      const i8* const w = &weights[i64{column} * depth + i64{tap} * channels];
      for (int c = 0; c < channels; ++c) sum += i64{a[c] - a_zero} * (i64{w[c]} - b_zeros[column]);
    }
    return sum;
  }

  template <class T>
  std::vector<T> expected(const std::function<T(i64 sum, int column)>& finish) const {
    std::vector<T> result;
    for (int i = 0; i < rows; ++i) {
      for (int j = 0; j < columns; ++j) result.push_back(finish(centred_sum(i, j), j));
    }
    return result;
  }
  Floats expected_floats() const {
    return expected<float>([](i64 sum, int) { return static_cast<float>(sum); });
  }

  // Call this after changing the weights or their zero points.
  const i32* column_offsets() {
    offsets.resize(columns);
    for (i64 j = 0; j < columns; ++j) {
      const i8* const first = &weights[j * depth];
      offsets[j] = std::accumulate(first, first + depth, 0) - depth * b_zeros[j];
    }
    return offsets.data();
  }

  ToFloats to_floats(const i32* row_offsets = nullptr) {
    return {end_of_floats,
            1,
            ones.data(),
            a_zero,
            b_zeros.data(),
            row_offsets,
            column_offsets(),
            nullptr,
            static_cast<u32>(columns),
            shape.G};
  }

  template <Scope kScope = Scope::OUT_CHANNEL, class Bias = i32>
  ToBytes<kScope, Bias> to_bytes(const float* multipliers, const Bias* bias = nullptr,
                                 const float* bias_scales = nullptr) {
    return {end_of_bytes,     multipliers,    kOutputZero,
            a_zero,           b_zeros.data(), nullptr,
            column_offsets(), bias,           static_cast<u32>(columns),
            shape.G,          bias_scales};
  }

  Weights packed(const i8* from = nullptr) const {
    return {kTransposed,
            shape.G * depth,
            columns / shape.G,
            from != nullptr ? from : weights.data(),
            depth,
            nullptr,
            shape.G};
  }
  fbgemm::PackAMatrix<u8> plain_packer() const {
    return {kPlain, rows, shape.IC, image.data(), shape.IC, nullptr, shape.G};
  }

  template <class Packer, class Stage>
  auto multiply(Packer&& a, const Stage& stage, int threads = 1, const i8* from = nullptr) const {
    std::vector<typename Stage::outType> c(i64{rows} * columns);
    const Weights b = packed(from);
    run_in_turn(threads, [&](int id) {
      fbgemm::fbgemmPacked(a, b, c.data(), nullptr, columns, stage, id, threads);
    });
    return c;
  }

  template <class Stage>
  auto convolve(const Stage& stage, int threads = 1) const {
    std::vector<typename Stage::outType> c(i64{rows} * columns);
    const fbgemm::PackWeightsForConv<2> w(shape, weights.data());
    run_in_turn(threads, [&](int id) {
      fbgemm::fbgemmConv(shape, image.data(), w, c.data(), nullptr, stage, id, threads);
    });
    return c;
  }

  Random random;
  Shape shape;
  int rows;
  int columns;  // Of all groups.
  int depth;
  Bytes image;
  std::vector<i8> weights;
  i32 a_zero = 37;
  std::vector<i32> b_zeros;
  Floats ones;
  std::vector<i32> offsets;
};

struct Sizes {
  int rows = 1;
  int depth = 1;
  int columns = 1;  // Of one group.
  int groups = 1;
};

Shape matrix(const Sizes& s) {
  return {s.rows, s.groups * s.depth, s.groups * s.columns, {1, 1}, s.groups, {1, 1}, {1, 1}, {}};
}

struct Layer {
  int in = 4;
  int out = 4;
  int groups = 1;
  int side = 5;
  int stride = 1;
  int pad = 1;
  bool transposed = false;
};

Shape three_by_three(const Layer& l) {
  return {1,
          l.in,
          l.out,
          {l.side, l.side},
          l.groups,
          {3, 3},
          {l.stride, l.stride},
          {l.pad, l.pad, l.pad, l.pad},
          {1, 1},
          {},
          l.transposed};
}

// One for each kind of loop.
std::vector<Shape> convolutions() {
  return {matrix({.rows = 9, .depth = 21, .columns = 19}),
          three_by_three({.in = 5, .out = 19, .stride = 2}),
          three_by_three({.in = 64, .out = 64, .side = 12}),
          three_by_three({.in = 20, .out = 20, .groups = 20, .side = 9}),
          three_by_three({.in = 12, .out = 12, .groups = 3, .side = 9}),
          three_by_three({.in = 40, .out = 36, .groups = 2}),
          three_by_three({.in = 6, .out = 17, .stride = 2, .transposed = true})};
}

u8 to_byte(float scaled) {
  return static_cast<u8>(std::clamp(std::nearbyint(scaled) + kOutputZero, 0.0F, 255.0F));
}

// `call` writes up to `bytes` bytes.
testing::AssertionResult refuses_cleanly(i64 bytes, const std::function<void(u8*)>& call,
                                         std::initializer_list<std::string_view> words) {
  Bytes out(bytes, kUnwritten);
  const testing::AssertionResult refused = refuses([&] { call(out.data()); }, words);
  if (refused && out != Bytes(bytes, kUnwritten)) {
    return testing::AssertionFailure() << "wrote before it refused";
  }
  return refused;
}

template <class Packer, class Stage>
testing::AssertionResult product_refuses(const Problem& p, Packer&& a, const Stage& stage,
                                         std::initializer_list<std::string_view> words) {
  using Out = typename Stage::outType;
  const auto call = [&](u8* c) {
    fbgemm::fbgemmPacked(a, p.packed(), reinterpret_cast<Out*>(c), nullptr, p.columns, stage, 0, 1);
  };
  return refuses_cleanly(i64{p.rows} * p.columns * i64{sizeof(Out)}, call, words);
}

template <class Stage>
testing::AssertionResult convolution_refuses(const Problem& p, const Stage& stage,
                                             std::initializer_list<std::string_view> words) {
  using Out = typename Stage::outType;
  const fbgemm::PackWeightsForConv<2> w(p.shape, p.weights.data());
  const auto call = [&](u8* c) {
    fbgemm::fbgemmConv(p.shape, p.image.data(), w, reinterpret_cast<Out*>(c), nullptr, stage, 0, 1);
  };
  return refuses_cleanly(i64{p.rows} * p.columns * i64{sizeof(Out)}, call, words);
}

void convolve_groupwise(const Problem& p, i32 padding, const ToBytes<>& stage, u8* c) {
  const fbgemm::PackWeightMatrixForGConv<i8> w(kTransposed, p.shape, p.weights.data());
  fbgemm::fbgemmGroupwiseConv(p.shape, p.image.data(), padding, nullptr, w, c, nullptr, stage, 0,
                              1);
}

TEST_P(WholeTerms, WeightZeroPointsApplyWithEveryPackerAndAnyRowOffsets) {
  for (const Sizes& sizes : {Sizes{.rows = 3, .depth = 7, .columns = 5},
                             Sizes{.rows = 530, .depth = 13, .columns = 18, .groups = 2}}) {
    Problem p(matrix(sizes));
    const Floats expected = p.expected_floats();
    const std::vector<i32> foreign(p.rows, 12345);
    const int width = p.shape.IC;
    Floats reals(p.image.begin(), p.image.end());
    for (float& real : reals) real -= static_cast<float>(p.a_zero);
    fbgemm::PackAWithRowOffset<u8> summing(kPlain, p.rows, width, p.image.data(), width, nullptr,
                                           p.shape.G);
    fbgemm::PackAWithQuantRowOffset<u8> quantizing(kPlain, p.rows, width, reals.data(), width,
                                                   nullptr, 1, p.a_zero, p.shape.G);
    for (const i32* row_offsets : {static_cast<const i32*>(nullptr), foreign.data()}) {
      const ToFloats stage = p.to_floats(row_offsets);
      for (const int threads : {1, 3}) {
        EXPECT_EQ(p.multiply(p.plain_packer(), stage, threads), expected);
        EXPECT_EQ(p.multiply(summing, stage, threads), expected);
        EXPECT_EQ(p.multiply(quantizing, stage, threads), expected);
        EXPECT_EQ(p.multiply(p.plain_packer(), Forward<ToFloats>{stage}, threads), expected);
        EXPECT_EQ(p.multiply(p.plain_packer(), Subclass(stage), threads), expected);
      }
    }
  }
}

TEST_P(WholeTerms, WeightZeroPointsApplyBehindOutliersOnThreadsThatShareAStage) {
  Problem p(matrix({.rows = 70, .depth = 33, .columns = 40}));
  const SplitWeights split = split_outliers(kTransposed, p.depth, p.columns, p.weights.data(),
                                            p.depth, 1, {.largest_dense_weight = 100});
  ASSERT_GT(split.outliers.NumOfNonZeros(), 0);
  ToFloats last = p.to_floats();
  const AddOutliers<ToFloats> stage(last, p.image.data(), p.depth, split.outliers);
  const Weights b = p.packed(split.dense.data());
  Floats c(i64{p.rows} * p.columns);
  run_at_once(3, [&](int id) {
    auto a = p.plain_packer();
    fbgemm::fbgemmPacked(a, b, c.data(), nullptr, p.columns, stage, id, 3);
  });
  EXPECT_EQ(c, p.expected_floats());
}

TEST_P(WholeTerms, WeightZeroPointsApplyInConvolutions) {
  for (const Shape& shape : convolutions()) {
    SCOPED_TRACE(shape.toString());
    Problem p(shape);
    const Floats expected = p.expected_floats();
    const std::vector<i32> foreign(p.rows, 12345);
    EXPECT_EQ(p.convolve(p.to_floats(foreign.data()), 3), expected);
    EXPECT_EQ(p.convolve(Subclass(p.to_floats(foreign.data())), 2), expected);

    fbgemm::PackAWithIm2Col<u8> a(shape, p.image.data(), nullptr, p.a_zero, nullptr,
                                  /*b_symmetric=*/true);
    ToFloats last = p.to_floats(a.getRowOffsetBuffer());
    EXPECT_EQ(p.multiply(a, last, 2), expected);
    if (!shape.transposed) {
      const SplitWeights split =
          split_outliers(shape, p.weights.data(), {.largest_dense_weight = 120});
      const AddConvOutliers stage(last, p.image.data(), shape, p.a_zero, split.outliers);
      EXPECT_EQ(p.multiply(a, stage, 2, split.dense.data()), expected);
    }

    constexpr float kMultiplier = 0x1p-12F;
    const Floats multipliers(p.columns, kMultiplier);
    Bytes c(expected.size());
    convolve_groupwise(p, p.a_zero, p.to_bytes(multipliers.data()), c.data());
    Bytes expected_bytes;
    for (const float sum : expected) expected_bytes.push_back(to_byte(sum * kMultiplier));
    EXPECT_EQ(c, expected_bytes);
  }
}

// Columns and rows take turns at the ends of their ranges. The last column stays random.
void push_to_extremes(Problem& p) {
  for (i64 j = 0; j + 1 < p.columns; ++j) {
    std::fill_n(&p.weights[j * p.depth], p.depth, j % 2 == 0 ? 127 : -128);
    p.b_zeros[j] = j % 2 == 0 ? -128 : 127;
  }
  const auto half = static_cast<i64>(p.image.size() / 2);
  std::fill_n(p.image.begin(), half, 255);
  std::fill_n(p.image.begin() + half, half, 0);
}

TEST_P(WholeTerms, ZeroPointTermsOfDeepSumsDoNotWrap) {
  const Shape deep_kernel(2, 7310, 3, {3, 3}, 1, {3, 3}, {1, 1}, {0, 1, 0, 1});
  for (const Shape& shape :
       {matrix({.rows = 2, .depth = 33025, .columns = 3}),
        matrix({.rows = 2, .depth = 33026, .columns = 3}),
        matrix({.rows = 2, .depth = 65792, .columns = 3, .groups = 2}), deep_kernel}) {
    for (const i32 a_zero : {0, 255}) {
      SCOPED_TRACE(testing::Message() << shape.toString() << " with zero point " << a_zero);
      Problem p(shape);
      p.a_zero = a_zero;
      push_to_extremes(p);
      const Floats expected = p.expected_floats();
      const ToFloats stage = p.to_floats();
      fbgemm::PackAWithIm2Col<u8> a(shape, p.image.data(), nullptr, a_zero);
      EXPECT_EQ(p.convolve(stage, 2), expected);
      EXPECT_EQ(p.multiply(a, stage), expected);
      EXPECT_EQ(p.multiply(a, Forward<ToFloats>{stage}), expected);
    }
  }
}

TEST_P(WholeTerms, Int32BiasesNearTheirLimitsDoNotWrap) {
  for (const Shape& shape : convolutions()) {
    SCOPED_TRACE(shape.toString());
    Problem p(shape);
    std::vector<i32> bias(p.columns);
    Floats multipliers(p.columns, 0x1p-25F);
    for (int j = 0; j < p.columns; ++j) {
      if (j % 3 == 0) bias[j] = INT32_MAX - j;
      if (j % 3 == 1) bias[j] = INT32_MIN + j;
      if (j % 3 == 2) multipliers[j] = 0x1p-12F;
    }
    const Bytes expected = p.expected<u8>([&](i64 sum, int j) {
      return to_byte(static_cast<float>(sum + bias[j]) * multipliers[j]);
    });
    const ToBytes<> stage = p.to_bytes(multipliers.data(), bias.data());
    fbgemm::PackAWithIm2Col<u8> a(shape, p.image.data(), nullptr, p.a_zero);
    EXPECT_EQ(p.convolve(stage), expected);
    EXPECT_EQ(p.convolve(stage, 3), expected);
    EXPECT_EQ(p.multiply(a, stage, 2), expected);
    EXPECT_EQ(p.multiply(a, Forward<ToBytes<>>{stage}), expected);
  }
}

TEST_P(WholeTerms, WeightZeroPointsFarOutsideInt8) {
  for (const Shape& shape : convolutions()) {
    SCOPED_TRACE(shape.toString());
    Problem p(shape);
    // The sums pass int32, but span less than 2^32.
    const i32 farthest = 16'000'000 / p.depth;
    p.b_zeros = p.random.values<i32>(p.columns, -farthest, farthest);
    p.a_zero = 3;
    EXPECT_EQ(p.convolve(p.to_floats(), 2), p.expected_floats());
  }
}

TEST(WholeTermsRefusals, TermsThatNothingSupplies) {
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

TEST(WholeTermsRefusals, SumsThatCannotFit32Bits) {
  Problem wide(matrix({.rows = 2, .depth = 300, .columns = 4200}));
  wide.b_zeros.back() = 1 << 20;
  EXPECT_TRUE(product_refuses(wide, wide.plain_packer(), wide.to_floats(),
                              {"Bq_zero_point[4199]", "32 bits"}));

  // A subclass gets int32 sums that hold the weights' zero point term.
  Problem deep(three_by_three({.in = 4000, .out = 3, .side = 3}));
  push_to_extremes(deep);
  EXPECT_TRUE(convolution_refuses(deep, Subclass(deep.to_floats()), {"Bq_zero_point[0]", "36000"}));
}

TEST(WholeTermsRefusals, AGroupStageThatDisagreesWithTheWeights) {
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

TEST(WholeTermsRefusals, AZeroPointOfAThatDiffersFromTheStages) {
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

TEST(WholeTermsAccepted, AnyZeroPointWhereNothingIsPadded) {
  Problem p(three_by_three({.pad = 0}));
  EXPECT_EQ(p.multiply(fbgemm::PackAWithIm2Col<u8>(p.shape, p.image.data()), p.to_floats()),
            p.expected_floats());
}

// Caffe2 does this.
TEST(WholeTermsAccepted, ColumnOffsetsThatAreFoldedIntoTheBias) {
  constexpr float kMultiplier = 0x1p-10F;
  Problem p(three_by_three({.groups = 4}));
  const Floats multipliers(p.columns, kMultiplier);
  const i32* const offsets = p.column_offsets();
  std::vector<i32> bias(p.columns);
  for (int j = 0; j < p.columns; ++j) bias[j] = -p.a_zero * offsets[j];
  const Bytes expected =
      p.expected<u8>([](i64 sum, int) { return to_byte(static_cast<float>(sum) * kMultiplier); });
  const ToBytes<> stage(end_of_bytes, multipliers.data(), kOutputZero, 0, p.b_zeros.data(), nullptr,
                        nullptr, bias.data(), p.columns, p.shape.G);
  EXPECT_EQ(
      p.multiply(fbgemm::PackAWithIm2Col<u8>(p.shape, p.image.data(), nullptr, p.a_zero), stage),
      expected);
  Bytes groupwise(expected.size());
  convolve_groupwise(p, p.a_zero, stage, groupwise.data());
  EXPECT_EQ(groupwise, expected);
  Bytes depthwise(expected.size());
  fbgemm::depthwise_2d_same_pad<Scope::OUT_CHANNEL>(
      1, 5, 5, 4, 4, 1, 1, p.a_zero, p.image.data(), p.b_zeros.data(), {4, 9, p.weights.data()},
      multipliers.data(), kOutputZero, depthwise.data(), nullptr, bias.data());
  EXPECT_EQ(depthwise, expected);
}

// The last scale is dead. The others are powers of two, so no formula rounds before its end.
template <Scope kScope>
void expect_dead_channels_work(const Shape& shape, float dead_scale) {
  SCOPED_TRACE(testing::Message() << shape.toString() << " with scale " << dead_scale);
  Problem p(shape);
  std::ranges::fill(p.b_zeros, 0);
  int width = 1;
  if (kScope == Scope::GROUP) width = p.columns / shape.G;
  if (kScope == Scope::TENSOR) width = p.columns;
  const int first_dead = p.columns - width;
  std::fill(p.weights.begin() + i64{first_dead} * p.depth, p.weights.end(), 0);
  Floats scales(p.columns / width, 0x1p-10F);
  scales.back() = dead_scale;
  const std::vector<i32> int_bias(p.columns, 3 << 10);
  Floats float_bias(p.columns, 3);
  std::fill(float_bias.begin() + first_dead, float_bias.end(), 0);

  const auto expected = [&](int bias) {
    return p.expected<u8>([&](i64 sum, int j) -> u8 {
      return j < first_dead ? to_byte(static_cast<float>(sum + bias) * 0x1p-10F) : kOutputZero;
    });
  };
  EXPECT_EQ(p.convolve(p.to_bytes<kScope>(scales.data())), expected(0));
  EXPECT_EQ(p.convolve(p.to_bytes<kScope>(scales.data(), int_bias.data())), expected(3 << 10));
  const auto stage = p.to_bytes<kScope>(scales.data(), float_bias.data(), scales.data());
  EXPECT_EQ(p.convolve(stage, 2), expected(3 << 10));
  float_bias.back() = 3;
  EXPECT_TRUE(convolution_refuses(p, stage, {"bias[", "act_times_w_scale"}));
}

TEST_P(WholeTerms, DeadChannelsGiveTheZeroPointOrRefuseAFloatBias) {
  for (const Shape& shape : {matrix({.rows = 5, .depth = 9, .columns = 35}),
                             three_by_three({.in = 6, .out = 21, .groups = 3})}) {
    for (const float scale : {0.0F, 1e-45F, 1e-40F}) {
      expect_dead_channels_work<Scope::TENSOR>(shape, scale);
      expect_dead_channels_work<Scope::GROUP>(shape, scale);
      expect_dead_channels_work<Scope::OUT_CHANNEL>(shape, scale);
    }
  }
}

TEST_P(WholeTerms, ABiasThatCannotBeScaledIsRefusedBeforeEarlierColumnsAreWritten) {
  struct Channel {
    float bias;
    float scale;
  };
  using Stage = ToBytes<Scope::OUT_CHANNEL, float>;
  Problem p(matrix({.rows = 2, .depth = 4, .columns = 4200}));
  std::ranges::fill(p.b_zeros, 0);
  const fbgemm::CompressedSparseColumn none(p.depth, p.columns);
  const std::vector<i32> sums(p.columns);
  for (const Channel last :
       {Channel{.bias = 1, .scale = 0}, Channel{.bias = -1e30F, .scale = 1e-10F},
        Channel{.bias = 1, .scale = NAN}}) {
    Floats bias = p.ones;
    Floats scales = p.ones;
    bias.back() = last.bias;
    scales.back() = last.scale;
    Stage stage = p.to_bytes(p.ones.data(), bias.data(), scales.data());
    EXPECT_TRUE(product_refuses(p, p.plain_packer(), stage, {"bias[4199]"}));
    const AddOutliers<Stage> sparse(stage, p.image.data(), p.depth, none);
    EXPECT_TRUE(product_refuses(p, p.plain_packer(), sparse, {"bias[4199]"}));
    const auto direct = [&](u8* c) {
      stage.f<fbgemm::inst_set_t::avx2>(c, sums.data(), {0, 1, 0, p.columns}, p.columns, p.columns);
    };
    EXPECT_TRUE(refuses_cleanly(p.columns, direct, {"bias[4199]"}));
  }
}

TEST_P(WholeTerms, ScalesWhoseProductIsBeyondAFloat) {
  struct Scales {
    float a;
    float b;
    float bias;
  };
  for (const Scales s : {Scales{.a = 0x1.4p-80F, .b = 0x1.8p-72F, .bias = 0},
                         Scales{.a = 0x1.4p-3F, .b = 0x1.8p-140F, .bias = 0x1p-130F},
                         Scales{.a = 0, .b = 3, .bias = 5}, Scales{.a = 3, .b = 0, .bias = 5},
                         Scales{.a = 0x1p100F, .b = 0x1p100F, .bias = 5},
                         Scales{.a = 0x1.4p64F, .b = 0x1p64F, .bias = -0x1p127F}}) {
    for (const Shape& shape :
         {matrix({.rows = 4, .depth = 50, .columns = 19}), three_by_three({})}) {
      SCOPED_TRACE(testing::Message() << s.a << " times " << s.b << " in " << shape.toString());
      Problem p(shape);
      if (s.a > 1) {
        // Only sums of 0 and 1 have finite results.
        std::ranges::fill(p.image, p.a_zero + 1);
        std::ranges::fill(p.b_zeros, 0);
        std::ranges::fill(p.weights, 0);
        p.weights[p.depth / 2] = 1;
      }
      const Floats scales(p.columns, s.b);
      const Floats bias(p.columns, s.bias);
      const Floats expected = p.expected<float>([&](i64 sum, int) {
        return static_cast<float>(static_cast<double>(sum) * s.a * s.b + s.bias);
      });
      const ToFloats stage(end_of_floats, s.a, scales.data(), p.a_zero, p.b_zeros.data(), nullptr,
                           p.column_offsets(), bias.data(), p.columns);
      fbgemm::PackAWithIm2Col<u8> a(shape, p.image.data(), nullptr, p.a_zero);
      EXPECT_EQ(p.convolve(stage), expected);
      EXPECT_EQ(p.multiply(a, Forward<ToFloats>{stage}), expected);
    }
  }
}

TEST(WholeTermsRefusals, AnOutputSizeThatDoesNotFollowFromTheOtherFields) {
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

TEST(WholeTermsRefusals, AnOutputThatOverlapsTheActivations) {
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

TEST(WholeTermsRefusals, TransposeOnlyWhereItIsAmbiguous) {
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

void expect_same_in_every_mode(const char* name, const std::function<Floats()>& call) {
  const Floats expected = call();
  ASSERT_TRUE(std::ranges::any_of(expected, [](float value) { return value != 0; })) << name;
  for (const int rounding : kRoundings) {
    Floats actual;
    run_with_rounding(rounding, [&] { actual = call(); });
    EXPECT_EQ(actual, expected) << name << " with rounding " << rounding;
  }
}

TEST_P(WholeTerms, Int8ResultsIgnoreTheCallersFloatingPointMode) {
  for (const float unit : {0.7F, 5e-39F}) {
    Problem m(matrix({.rows = 7, .depth = 20, .columns = 19}));
    const Floats reals = m.random.values<float>(m.image.size(), -30 * unit, 90 * unit);
    const Floats scales = m.random.values<float>(19, 1e-5F, 1e-4F);
    const auto dequantizing = [&](Problem& p) {
      return ToFloats(end_of_floats, unit, scales.data(), p.a_zero, p.b_zeros.data(), nullptr,
                      p.column_offsets(), nullptr, p.columns);
    };
    const ToFloats stage = dequantizing(m);
    expect_same_in_every_mode("quantizing", [&] {
      fbgemm::PackAWithQuantRowOffset<u8> a(kPlain, 7, 20, reals.data(), 20, nullptr, unit,
                                            m.a_zero);
      return m.multiply(a, stage);
    });
    expect_same_in_every_mode(
        "a user's stage", [&] { return m.multiply(m.plain_packer(), Forward<ToFloats>{stage}); });
    Problem p(three_by_three({.out = 19}));
    expect_same_in_every_mode("to floats", [&] { return p.convolve(dequantizing(p)); });
    const Floats bias_scales(19, unit);
    expect_same_in_every_mode("to bytes", [&] {
      const Bytes c = p.convolve(p.to_bytes(scales.data(), reals.data(), bias_scales.data()));
      return Floats(c.begin(), c.end());
    });
  }
}

TEST_P(WholeTerms, FloatResultsIgnoreTheCallersFloatingPointMode) {
  constexpr int kSide = 19;
  constexpr int kCount = kSide * kSide;
  Random random;
  const Floats b = random.values<float>(kCount, -1, 1);
  const fbgemm::PackedGemmMatrixFP32 packed(kPlain, kSide, kSide, 1, b.data());
  for (const float unit : {0.7F, 1e-40F}) {
    const Floats a = random.values<float>(kCount, -unit, unit);
    expect_same_in_every_mode("cblas_gemm_compute", [&] {
      Floats c = b;
      fbgemm::cblas_gemm_compute(kPlain, kSide, a.data(), packed, unit, c.data());
      return c;
    });
    for (const int depth : {0, kSide}) {
      for (const float alpha : {0.3F, unit}) {
        expect_same_in_every_mode("matmul", [&] {
          Floats c = b;
          matmul(Matrix(a.data(), kSide, depth), Matrix(b.data(), kSide, depth).transposed(),
                 Matrix(c.data(), kSide, kSide), {.alpha = alpha, .beta = unit});
          return c;
        });
      }
    }
  }
}

}  // namespace
}  // namespace briskgemm::test
