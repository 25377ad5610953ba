// A product or a convolution with its right values, for tests that make FBGEMM's calls themselves.
#pragma once

#include <gtest/gtest.h>
#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <vector>

#include "base/numbers.h"
#include "fbgemm/Fbgemm.h"
#include "support/random.h"
#include "support/refusal.h"
#include "support/short_names.h"
#include "support/threads.h"

namespace briskgemm::test::problems {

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

inline constexpr int kOutputZero = 128;
inline constexpr u8 kUnwritten = 77;

inline fbgemm::DoNothing<> end_of_bytes;
inline fbgemm::DoNothing<float, float> end_of_floats;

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

inline Shape matrix(const Sizes& s) {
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

inline Shape three_by_three(const Layer& l) {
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
inline std::vector<Shape> convolutions() {
  return {matrix({.rows = 9, .depth = 21, .columns = 19}),
          three_by_three({.in = 5, .out = 19, .stride = 2}),
          three_by_three({.in = 64, .out = 64, .side = 12}),
          three_by_three({.in = 20, .out = 20, .groups = 20, .side = 9}),
          three_by_three({.in = 12, .out = 12, .groups = 3, .side = 9}),
          three_by_three({.in = 40, .out = 36, .groups = 2}),
          three_by_three({.in = 6, .out = 17, .stride = 2, .transposed = true})};
}

inline u8 to_byte(float scaled) {
  return static_cast<u8>(std::clamp(std::nearbyint(scaled) + kOutputZero, 0.0F, 255.0F));
}

// `call` writes up to `bytes` bytes.
inline testing::AssertionResult refuses_cleanly(i64 bytes, const std::function<void(u8*)>& call,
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

inline void convolve_groupwise(const Problem& p, i32 padding, const ToBytes<>& stage, u8* c) {
  const fbgemm::PackWeightMatrixForGConv<i8> w(kTransposed, p.shape, p.weights.data());
  fbgemm::fbgemmGroupwiseConv(p.shape, p.image.data(), padding, nullptr, w, c, nullptr, stage, 0,
                              1);
}

// Columns and rows take turns at the ends of their ranges. The last column stays random.
inline void push_to_extremes(Problem& p) {
  for (i64 j = 0; j + 1 < p.columns; ++j) {
    std::fill_n(&p.weights[j * p.depth], p.depth, j % 2 == 0 ? 127 : -128);
    p.b_zeros[j] = j % 2 == 0 ? -128 : 127;
  }
  const auto half = static_cast<i64>(p.image.size() / 2);
  std::fill_n(p.image.begin(), half, 255);
  std::fill_n(p.image.begin() + half, half, 0);
}

}  // namespace briskgemm::test::problems
