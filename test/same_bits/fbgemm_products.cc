// Products and convolutions through FBGEMM's interface.
#include <algorithm>
#include <array>

#include "briskgemm/outliers.h"
#include "fbgemm/Fbgemm.h"
#include "fbgemm/FbgemmPackMatrixB.h"
#include "same_bits/cases.h"

namespace briskgemm::same_bits {
namespace {

using fbgemm::matrix_op_t;
using enum fbgemm::QuantizationGranularity;
using PackedB = fbgemm::PackBMatrix<int8_t>;

matrix_op_t draw_order(Trial& trial, const char* name) {
  return trial.note(name, trial.random.one_in(4)) ? matrix_op_t::Transpose
                                                  : matrix_op_t::NoTranspose;
}

// The arrays of the requantizers, long enough for any granularity. The column offsets are random
// too: the library takes them as they come.
struct Stages {
  Stages(Trial& trial, int column_count, int group_count, int depth)
      : columns(column_count),
        groups(group_count),
        a_zero_point(trial.random.pick({0, 3, 128, 255})),
        c_zero_point(trial.random.between(0, 255)),
        has_bias(trial.choose_flag("bias")),
        b_zero_points(trial.choose_flag("b_zero_points")
                          ? trial.random.values<int32_t>(columns, -9, 9)
                          : vector<int32_t>(columns)),
        offsets(trial.random.values<int32_t>(columns, -200, 200)),
        int_bias(trial.random.values<int32_t>(columns, -9000, 9000)),
        float_bias(trial.random.values<float>(columns, -9, 9)),
        scales(trial.random.values<float>(columns, 0.001F, 0.01F)),
        multipliers(trial.random.values<float>(columns, 1e-4F, 0.3F / (depth + 30))) {
    if (!trial.note("extreme_column", trial.random.one_in(8))) return;
    int_bias[0] = std::numeric_limits<int32_t>::max();
    multipliers[columns - 1] = 1e30F;
  }

  template <bool kRelu, auto kGranularity, class Bias>
  auto to_bytes(const vector<Bias>& bias, const int32_t* row_offsets = nullptr) {
    return fbgemm::ReQuantizeOutput<kRelu, kGranularity, Bias>(
        after_bytes, multipliers.data(), c_zero_point, a_zero_point, b_zero_points.data(),
        row_offsets, offsets.data(), has_bias ? bias.data() : nullptr, columns, groups,
        scales.data());
  }

  template <bool kRelu, auto kGranularity>
  auto to_floats() {
    return fbgemm::ReQuantizeForFloat<kRelu, kGranularity>(
        after_floats, 0.03F, scales.data(), a_zero_point, b_zero_points.data(), nullptr,
        offsets.data(), has_bias ? float_bias.data() : nullptr, columns, groups);
  }

  // Calls `run` with one of the stages that can be fused.
  template <class Run>
  void with_any(Trial& trial, const Run& run) {
    switch (trial.choose("stage", 0, 6)) {
      case 0:
        return run(fbgemm::memCopy<>(after_sums));
      case 1:
        return run(to_bytes<false, TENSOR>(int_bias));
      case 2:
        return run(to_bytes<true, GROUP>(int_bias));
      case 3:
        return run(to_bytes<false, OUT_CHANNEL>(float_bias));
      case 4:
        return run(to_bytes<true, TENSOR>(float_bias));
      case 5:
        return run(to_floats<true, TENSOR>());
      default:
        return run(to_floats<false, OUT_CHANNEL>());
    }
  }

  int columns;
  int groups;
  int32_t a_zero_point;
  int32_t c_zero_point;
  bool has_bias;
  vector<int32_t> b_zero_points, offsets, int_bias;
  vector<float> float_bias, scales, multipliers;
  fbgemm::DoNothing<> after_bytes;
  fbgemm::DoNothing<int32_t, int32_t> after_sums;
  fbgemm::DoNothing<float, float> after_floats;
};

// ---- fbgemmPacked

template <class PackedA, class Stage>
void multiply(Trial& trial, PackedA& a, const PackedB& b, const Stage& stage) {
  const int ldc = b.numGroups() * b.numCols() + trial.random.pick({0, 3});
  vector<typename Stage::outType> c(a.numRows() * ldc);
  vector<int32_t> buffer(c.size());
  // Small blocks cut even these products along the depth.
  const fbgemm::BlockingFactors factors{3, 32, 16, 4, 12, 64, 48};
  const bool is_blocked = trial.note("blocked", trial.random.one_in(6));
  for_each_id(trial, [&](int id, int ids) {
    fbgemm::fbgemmPacked(a, b, c.data(), buffer.data(), ldc, stage, id, ids,
                         is_blocked ? &factors : nullptr);
  });
  record(trial, c);
}

struct Product {
  explicit Product(Trial& trial)
      : size(draw_product_size(trial)),
        groups(trial.note("groups", size.depth < 100 ? trial.random.pick({1, 1, 3}) : 1)),
        depth(groups * size.depth),
        weights(draw_weights(trial, depth * size.columns)),
        b_order(draw_order(trial, "b_transposed")),
        ldb(b_order == matrix_op_t::Transpose ? size.depth : size.columns),
        a_order(draw_order(trial, "a_transposed")),
        lda(a_order == matrix_op_t::Transpose ? size.rows : depth),
        stages(trial, groups * size.columns, groups, size.depth) {}

  PackedB pack(const vector<int8_t>& values) const {
    return {b_order, depth, size.columns, values.data(), ldb, nullptr, groups};
  }

  ProductSize size;
  int groups;
  int depth;  // Of all groups.
  vector<int8_t> weights;
  matrix_op_t b_order;
  int ldb;
  matrix_op_t a_order;
  int lda;
  Stages stages;
};

void packed_bytes(Trial& trial) {
  Product p(trial);
  const vector<uint8_t> a = draw_activations(trial, p.size.rows * p.depth);
  fbgemm::PackAMatrix<uint8_t> packed(p.a_order, p.size.rows, p.depth, a.data(), p.lda, nullptr,
                                      p.groups);
  const PackedB b = p.pack(p.weights);
  p.stages.with_any(trial, [&](const auto& stage) { multiply(trial, packed, b, stage); });
}

void packed_floats(Trial& trial) {
  Product p(trial);
  const vector<float> a = draw_floats(trial, p.size.rows * p.depth);
  fbgemm::PackAWithQuantRowOffset<uint8_t> packed(p.a_order, p.size.rows, p.depth, a.data(), p.lda,
                                                  nullptr, 0.03F, p.stages.a_zero_point, p.groups);
  multiply(trial, packed, p.pack(p.weights), p.stages.to_floats<false, OUT_CHANNEL>());
}

// Behind a sparse stage the requantizer is not fused, and reads the packer's row offsets.
void packed_outliers(Trial& trial) {
  Product p(trial);
  const vector<uint8_t> a = draw_activations(trial, p.size.rows * p.depth);
  const SplitWeights split =
      split_outliers(p.b_order, p.depth, p.size.columns, p.weights.data(), p.ldb, p.groups,
                     {.burst_steps = trial.random.pick({1, 2, 8})});
  record(trial, split.dense);
  record(trial, split.column_sums);
  fbgemm::PackAWithRowOffset<uint8_t> packed(matrix_op_t::NoTranspose, p.size.rows, p.depth,
                                             a.data(), p.depth, nullptr, p.groups);
  auto last =
      p.stages.to_bytes<false, OUT_CHANNEL>(p.stages.float_bias, packed.getRowOffsetBuffer());
  const fbgemm::DoSpmdmOnInpBuffer<uint8_t, int32_t, decltype(last)> stage(
      last, a.data(), p.depth, split.outliers, p.groups);
  multiply(trial, packed, p.pack(split.dense), stage);
}

void stored_weights(Trial& trial) {
  const Product p(trial);
  vector<int8_t> bytes(p.groups * PackedB::packedBufferSize(p.size.depth, p.size.columns));
  const PackedB b(p.b_order, p.depth, p.size.columns, p.weights.data(), p.ldb, bytes.data(),
                  p.groups);
  trial.digest.add(b.getBuf(), bytes.size());
}

// ---- Convolutions

struct Convolution {
  Convolution(Trial& trial, const ConvSize& s)
      : size(s),
        shape(s.images, s.in_channels(), s.out_channels(), {s.height.input, s.width.input},
              s.groups, {s.height.kernel, s.width.kernel}, {s.height.stride, s.width.stride},
              {s.height.pad_before, s.width.pad_before, s.height.pad_after, s.width.pad_after},
              {s.height.dilation, s.width.dilation}, {}, s.transposed),
        image(draw_activations(trial, s.input_count())),
        weights(draw_weights(trial, s.out_channels() * s.depth())),
        stages(trial, s.out_channels(), s.groups, s.depth()),
        output_count(s.images * shape.OUT_DIM[0] * shape.OUT_DIM[1] * s.out_channels()) {}

  ConvSize size;
  fbgemm::conv_param_t<2> shape;
  vector<uint8_t> image;
  vector<int8_t> weights;
  Stages stages;
  int output_count;
};

void convolve(Trial& trial, ConvKind kind) {
  Convolution c(trial, draw_conv_size(trial, kind));
  const fbgemm::PackWeightsForConv<2> packed(c.shape, c.weights.data());
  c.stages.with_any(trial, [&]<class Stage>(const Stage& stage) {
    vector<typename Stage::outType> out(c.output_count);
    vector<int32_t> buffer(out.size());
    for_each_id(trial, [&](int id, int ids) {
      fbgemm::fbgemmConv(c.shape, c.image.data(), packed, out.data(), buffer.data(), stage, id,
                         ids);
    });
    record(trial, out);
  });
}

void packed_patches(Trial& trial) {
  const ConvKind kind = trial.random.pick({ConvKind::kDense, ConvKind::kGrouped});
  Convolution c(trial, draw_conv_size(trial, kind));
  const SplitWeights split =
      split_outliers(c.shape, c.weights.data(), {.burst_steps = 0, .largest_dense_weight = 120});
  const PackedB b(matrix_op_t::Transpose, c.size.groups * c.size.depth(), c.size.outputs,
                  split.dense.data(), c.size.depth(), nullptr, c.size.groups);
  fbgemm::PackAWithIm2Col<uint8_t> packed(c.shape, c.image.data(), nullptr, c.stages.a_zero_point);
  auto last = c.stages.to_bytes<true, GROUP>(c.stages.int_bias, packed.getRowOffsetBuffer());
  multiply(trial, packed, b, last);
  multiply(trial, packed, b,
           fbgemm::DoSConvOnInpBuffer<uint8_t, int32_t, decltype(last)>(
               last, c.image.data(), c.shape, c.stages.a_zero_point, split.outliers));
}

void direct_groupwise(Trial& trial) {
  Convolution c(trial, draw_conv_size(trial, ConvKind::kGrouped));
  const fbgemm::PackWeightMatrixForGConv<int8_t> packed(draw_order(trial, "transposed"), c.shape,
                                                        c.weights.data());
  vector<uint8_t> out(c.output_count);
  fbgemm::fbgemmGroupwiseConv(c.shape, c.image.data(), c.stages.a_zero_point, nullptr, packed,
                              out.data(), nullptr,
                              c.stages.to_bytes<true, GROUP>(c.stages.int_bias), 0, 1);
  record(trial, out);
}

void direct_depthwise(Trial& trial) {
  const int channels = trial.choose("channels", 1, 70);
  const int outputs = channels * trial.choose("multiplier", 1, 2);
  const int frames = trial.choose("frames", 1, 2);
  const int pixels = trial.choose("pixels", 3, 9);
  const int side = trial.note("side", frames == 1 ? trial.random.pick({3, 5, 7}) : 3);
  const int stride = trial.choose("stride", 1, 2);
  const bool relu = trial.choose_flag("relu");
  const int time = frames == 1 ? 1 : side;
  const int pad = side / 2;
  const fbgemm::conv_param_t<3> shape(1, channels, outputs, {frames, pixels, pixels}, channels,
                                      {time, side, side}, {1, stride, stride},
                                      {time / 2, pad, pad, time / 2, pad, pad});
  const vector<uint8_t> image = draw_activations(trial, frames * pixels * pixels * channels);
  const int taps = time * side * side;
  const fbgemm::PackedDepthWiseConvMatrix packed(outputs, taps,
                                                 draw_weights(trial, outputs * taps).data());
  const Stages s(trial, outputs, channels, taps);
  vector<uint8_t> out(frames * shape.OUT_DIM[1] * shape.OUT_DIM[2] * outputs);
  if (frames == 1) {
    fbgemm::depthwise_2d_same_pad<OUT_CHANNEL>(
        1, pixels, pixels, channels, outputs, stride, stride, s.a_zero_point, image.data(),
        s.b_zero_points.data(), packed, s.multipliers.data(), s.c_zero_point, out.data(),
        s.offsets.data(), s.float_bias.data(), relu, s.scales.data());
  } else {
    fbgemm::depthwise_3d_same_pad<TENSOR>(
        shape, s.a_zero_point, image.data(), s.b_zero_points.data(), packed, s.multipliers.data(),
        s.c_zero_point, out.data(), s.offsets.data(), s.int_bias.data(), relu);
  }
  record(trial, out);
}

// ---- Float weights

template <class Weight>
void float_product(Trial& trial) {
  const auto [rows, columns, depth] = draw_product_size(trial, sizeof(Weight));
  const float size = trial.random.pick({1.0F, 1.0F, 1e-5F});  // Subnormal in FP16.
  const vector<float> weights = trial.random.values<float>(depth * columns, -size, size);
  const matrix_op_t order = draw_order(trial, "transposed");
  const float alpha = trial.random.pick({1.0F, 0.3F});
  const fbgemm::PackedGemmMatrixB<Weight> b(order, depth, columns, alpha, weights.data());
  trial.digest.add(b.pmat(), b.element_count() * sizeof(Weight));
  const vector<float> a = draw_floats(trial, rows * depth);
  vector<float> c = draw_floats(trial, rows * columns);
  const float beta = trial.note("beta", trial.random.pick({0.0F, 0.0F, 1.0F, -0.7F}));
  for_each_id(trial, [&, m = rows](int id, int ids) {
    fbgemm::cblas_gemm_compute(matrix_op_t::NoTranspose, m, a.data(), b, beta, c.data(), id, ids);
  });
  record(trial, c);
}

constexpr Family kFamilies[] = {
    {"packed_bytes", 90, packed_bytes},
    {"packed_floats", 16, packed_floats},
    {"packed_outliers", 10, packed_outliers},
    {"packed_patches", 8, packed_patches},
    {"stored_weights", 10, stored_weights},
    {"conv_dense", 30, [](Trial& trial) { convolve(trial, ConvKind::kDense); }},
    {"conv_pointwise", 6, [](Trial& trial) { convolve(trial, ConvKind::kPointwise); }},
    {"conv_winograd", 5, [](Trial& trial) { convolve(trial, ConvKind::kWinograd); }},
    {"conv_depthwise", 36, [](Trial& trial) { convolve(trial, ConvKind::kDepthwise); }},
    {"conv_grouped", 30, [](Trial& trial) { convolve(trial, ConvKind::kGrouped); }},
    {"conv_transposed", 10, [](Trial& trial) { convolve(trial, ConvKind::kTransposed); }},
    {"direct_groupwise", 4, direct_groupwise},
    {"direct_depthwise", 10, direct_depthwise},
    {"gemm_fp32", 20, float_product<float>},
    {"gemm_fp16", 20, float_product<fbgemm::float16>},
    {"gemm_bf16", 20, float_product<Bfloat16>},
};

}  // namespace

ConvSize draw_conv_size(Trial& trial, ConvKind kind) {
  const auto axis = [&](int most_input, int kernel) {
    const int dilation = trial.note("dilation", trial.random.one_in(6) ? 2 : 1);
    const int reach = (kernel - 1) * dilation;
    return ConvSize::Axis{trial.choose("input", reach + 1, std::max(reach + 1, most_input)),
                          trial.note("kernel", kernel),
                          trial.note("stride", trial.random.pick({1, 1, 1, 2, 2, 3})),
                          dilation,
                          trial.choose("pad_before", 0, reach / 2),
                          trial.choose("pad_after", 0, reach / 2)};
  };
  ConvSize size{};
  size.images = trial.note("images", trial.random.one_in(4) ? 2 : 1);
  size.transposed = kind == ConvKind::kTransposed;
  std::array<int, 3> channels{};  // The groups, and the inputs and outputs of each.
  int most_input = 10;
  int kernel = trial.random.pick({3, 3, 3, 2, 5});
  switch (kind) {
    case ConvKind::kDense:
      channels = {1, trial.random.between(1, 20), trial.random.between(1, 40)};
      break;
    case ConvKind::kPointwise:
      channels = {1, trial.random.between(1, 70), trial.random.between(1, 70)};
      kernel = 1;
      break;
    case ConvKind::kWinograd:
      channels = {1, trial.random.between(30, 44), trial.random.between(24, 40)};
      size.height = {trial.choose("height", 13, 16), 3, 1, 1, 1, 1};
      size.width = {trial.choose("width", 13, 16), 3, 1, 1, 1, 1};
      break;
    case ConvKind::kDepthwise:
      channels = {trial.random.between(2, 70), 1, trial.random.pick({1, 1, 1, 2})};
      most_input = 16;
      break;
    case ConvKind::kGrouped: {
      const int inputs = trial.random.pick({2, 3, 4, 4, 8, 8, 16, 20});
      channels = {trial.random.between(2, 64 / inputs), inputs,
                  trial.random.pick({inputs, inputs, inputs, 5})};
      break;
    }
    case ConvKind::kTransposed:
      channels = {trial.random.pick({1, 1, 4}), trial.random.between(1, 16),
                  trial.random.between(1, 20)};
      most_input = 6;
      break;
  }
  if (kind == ConvKind::kDense && trial.note("first_layer", trial.random.one_in(8))) {
    channels[1] = 3;
    size.height = size.width = {34, 3, 1, 1, 1, 1};
  }
  if (size.height.kernel == 0) {
    size.height = axis(most_input, trial.random.pick({kernel, kernel, kernel, 1}));
    size.width = axis(most_input, kernel);
  }
  size.groups = trial.note("groups", channels[0]);
  size.inputs = trial.note("inputs", channels[1]);
  size.outputs = trial.note("outputs", channels[2]);
  return size;
}

std::span<const Family> fbgemm_product_families() { return kFamilies; }

}  // namespace briskgemm::same_bits
