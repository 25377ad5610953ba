// Linear, GatedLinear, Conv and matmul.
#include <type_traits>

#include "briskgemm/conv.h"
#include "briskgemm/gated_linear.h"
#include "briskgemm/linear.h"
#include "briskgemm/matmul.h"
#include "fbgemm/FloatConversion.h"
#include "same_bits/cases.h"

namespace briskgemm::same_bits {
namespace {

Activation draw_activation(Trial& trial) {
  Activation activation =
      trial.random.pick({Activation(), Activation(), Activation::relu(), Activation::clamp(-1, 2)});
  if (trial.random.one_in(2)) {
    activation.function = static_cast<ActivationFunction>(trial.choose("function", 1, 7));
  }
  if (activation.function == ActivationFunction::kLeakyRelu) activation.slope = 0.1F;
  return activation;
}

vector<float> draw_bias(Trial& trial, int count) {
  return trial.random.values<float>(trial.choose_flag("bias") ? count : 0, -1, 1);
}

vector<uint16_t> to_16_bits(const vector<float>& values, bool is_bf16) {
  vector<uint16_t> bits;
  bits.reserve(values.size());
  for (const float value : values) {
    bits.push_back(is_bf16 ? fbgemm::cpu_float2bfloat16(value) : fbgemm::cpu_float2half(value));
  }
  return bits;
}

// A layer whose weights come as reals or, if it keeps them in int8, perhaps as that.
template <class Layer, class Options>
Layer draw_layer(Trial& trial, const Options& options, int outputs, int depth, bool is_int8) {
  const vector<float> bias = draw_bias(trial, outputs);
  const int source = trial.choose("source", is_int8 ? 0 : 2, 5);
  if (source < 2) {
    const vector<int8_t> values = draw_weights(trial, outputs * depth);
    const vector<float> scales = trial.random.values<float>(outputs, 5e-4F, 4e-3F);
    const vector<int8_t> zero_points = trial.random.values<int8_t>(source * outputs, -9, 9);
    return {options, QuantizedWeights{values, scales, zero_points}, bias};
  }
  const vector<float> weights = trial.random.values<float>(outputs * depth, -0.3F, 0.3F);
  if (source == 2) return {options, Float16Weights{to_16_bits(weights, false)}, bias};
  if (source == 3) return {options, Bfloat16Weights{to_16_bits(weights, true)}, bias};
  return {options, weights, bias};
}

template <class T>
vector<T> draw_tensor(Trial& trial, int count) {
  if constexpr (std::is_same_v<T, float>) {
    return draw_floats(trial, count);
  } else {
    return trial.random.values<T>(count);
  }
}

// `image_size` is what a Conv takes after its input.
template <class Out, class Layer, class In, class... ImageSize>
void run_layer(Trial& trial, const Layer& layer, const vector<In>& input, int output_count,
               const ImageSize&... image_size) {
  vector<Out> output(output_count);
  const bool adds = trial.note("residual", trial.random.one_in(3));
  const vector<Out> residual = draw_tensor<Out>(trial, adds ? output_count : 0);
  for_each_id(trial, [&](int id, int ids) {
    if (adds) return layer.run_with_residual(input, image_size..., residual, output, id, ids);
    layer.run(input, image_size..., output, id, ids);
  });
  record(trial, output);
}

// ---- Float input

// Rows of very large or very small floats are scaled by a power of two on their way.
vector<float> draw_rows(Trial& trial, ProductSize size) {
  vector<float> rows = draw_floats(trial, size.rows * size.depth);
  const float factor = trial.random.pick({1.0F, 1.0F, 1.0F, 1.0F, 0.0F, 1e-38F, 1e35F});
  for (int k = 0; k < size.depth; ++k) rows[k] *= factor;
  return rows;
}

LinearOptions draw_options(Trial& trial, ProductSize size, WeightType type) {
  return {size.depth, size.columns, type, draw_activation(trial)};
}

Linear<> draw_float_linear(Trial& trial, ProductSize size, WeightType type) {
  return draw_layer<Linear<>>(trial, draw_options(trial, size, type), size.columns, size.depth,
                              type == WeightType::kInt8);
}

void run_float_linear(Trial& trial, const Linear<>& layer, ProductSize size) {
  run_layer<float>(trial, layer, draw_rows(trial, size), size.rows * size.columns);
  vector<float> row(size.depth);
  layer.read_row(size.columns - 1, row);
  record(trial, row);
}

template <WeightType kType, int kWeightBytes = 1>
void float_linear(Trial& trial) {
  const ProductSize size = draw_product_size(trial, kWeightBytes);
  run_float_linear(trial, draw_float_linear(trial, size, kType), size);
}

template <WeightType kType>
void linear_from_blocks(Trial& trial) {
  ProductSize size = draw_product_size(trial);
  if (kType == WeightType::kInt4Blocks && size.columns >= 100) size.depth *= 2;
  const int most = kType == WeightType::kInt4Blocks ? 7 : 127;
  const int block_size = trial.note("block_size", trial.random.pick({32, 32, 64, 128}));
  const int blocks = size.columns * ((size.depth + block_size - 1) / block_size);
  const auto values = trial.random.values<int8_t>(size.columns * size.depth, -most - 1, most);
  vector<float> scales = trial.random.values<float>(blocks, -0.3F / most, 0.3F / most);
  if (trial.choose_flag("half_scales")) {
    for (float& scale : scales) scale = fbgemm::cpu_half2float(fbgemm::cpu_float2half(scale));
  }
  const auto zero_points =
      trial.random.values<int8_t>(trial.choose_flag("zero_points") ? blocks : 0, -most - 1, most);
  const Linear<> layer{draw_options(trial, size, kType),
                       BlockWeights{values, scales, block_size, zero_points},
                       draw_bias(trial, size.columns)};
  run_float_linear(trial, layer, size);
}

void linear_from_gguf(Trial& trial) {
  ProductSize size = draw_product_size(trial);
  size.depth = (size.depth + 31) / 32 * 32;
  const bool is_q4 = trial.choose_flag("q4");
  const int block_bytes = is_q4 ? 18 : 34;
  auto bytes = trial.random.values<uint8_t>(size.columns * size.depth / 32 * block_bytes);
  // A block starts with its scale in FP16, which this keeps small.
  for (std::size_t at = 1; at < bytes.size(); at += block_bytes) bytes[at] &= 0x9f;
  const WeightType type = is_q4 ? WeightType::kInt4Blocks : WeightType::kInt8Blocks;
  run_float_linear(trial, Linear<>(draw_options(trial, size, type), GgufWeights{bytes}), size);
}

WeightType draw_weight_type(Trial& trial) {
  return static_cast<WeightType>(trial.choose("weight_type", 0, 5));
}

void gated(Trial& trial) {
  const ProductSize size = draw_product_size(trial, 4);
  const WeightType type = draw_weight_type(trial);
  const auto draw_half = [&] {
    return draw_layer<Linear<>>(trial, draw_options(trial, size, type), size.columns, size.depth,
                                false);
  };
  const GatedLinear layer{draw_half(), draw_half()};
  const vector<float> input = draw_rows(trial, size);
  vector<float> output(size.rows * size.columns);
  for_each_id(trial, [&](int id, int ids) { layer.run(input, output, id, ids); });
  record(trial, output);
}

void saved_linear(Trial& trial) {
  const ProductSize size = draw_product_size(trial, 4);
  const vector<uint8_t> bytes = draw_float_linear(trial, size, draw_weight_type(trial)).save();
  record(trial, bytes);
  run_float_linear(trial, Linear<>::load(bytes), size);
}

// ---- Byte input

template <class T>
Quantization draw_quantization(Trial& trial) {
  if constexpr (std::is_same_v<T, float>) {
    return {};
  } else {
    const float least = trial.random.pick({0.0F, -1.0F, -3.0F});
    return choose_quantization<T>(least, trial.random.real(1, 5));
  }
}

template <class In, class Out, class Options>
void draw_edges(Trial& trial, Options& options) {
  options.activation = draw_activation(trial);
  options.input = draw_quantization<In>(trial);
  options.output = draw_quantization<Out>(trial);
  options.residual = draw_quantization<Out>(trial);
}

// Calls `run` with a value of an input type and one of an output type.
template <class Run>
void with_any_types(Trial& trial, const Run& run) {
  switch (trial.choose("types", 0, 3)) {
    case 0:
      return run(uint8_t{}, uint8_t{});
    case 1:
      return run(int8_t{}, int8_t{});
    case 2:
      return run(uint8_t{}, float{});
    default:
      return run(int8_t{}, uint8_t{});
  }
}

void static_linear(Trial& trial) {
  const ProductSize size = draw_product_size(trial);
  with_any_types(trial, [&]<class In, class Out>(In, Out) {
    LinearOptions options{size.depth, size.columns};
    draw_edges<In, Out>(trial, options);
    const auto layer = draw_layer<Linear<In, Out>>(trial, options, size.columns, size.depth, true);
    run_layer<Out>(trial, layer, draw_tensor<In>(trial, size.rows * size.depth),
                   size.rows * size.columns);
    record(trial, layer.save());
  });
}

void conv_layer(Trial& trial, ConvKind kind) {
  const ConvSize s = draw_conv_size(trial, kind);
  // Two images may as well be two frames of one, under a kernel that spans both.
  const bool is_3d = trial.note("3d", s.images == 2 && kind != ConvKind::kWinograd);
  const auto dims = [&](int time, int ConvSize::Axis::* field) {
    return is_3d ? Dims{time, s.height.*field, s.width.*field}
                 : Dims{s.height.*field, s.width.*field};
  };
  ConvOptions options{.in_channels = s.in_channels(),
                      .out_channels = s.out_channels(),
                      .kernel = dims(2, &ConvSize::Axis::kernel),
                      .stride = dims(1, &ConvSize::Axis::stride),
                      .padding = dims(0, &ConvSize::Axis::pad_before),
                      .padding_after = dims(1, &ConvSize::Axis::pad_after),
                      .dilation = dims(1, &ConvSize::Axis::dilation),
                      .groups = s.groups,
                      .transposed = s.transposed};
  const Dims image_size = dims(2, &ConvSize::Axis::input);
  with_any_types(trial, [&]<class In, class Out>(In, Out) {
    draw_edges<In, Out>(trial, options);
    const auto layer = draw_layer<Conv<In, Out>>(trial, options, s.out_channels(),
                                                 s.depth() * (is_3d ? 2 : 1), true);
    int output_count = (is_3d ? 1 : s.images) * s.out_channels();
    for (const int side : layer.output_size(image_size)) output_count *= side;
    run_layer<Out>(trial, layer, draw_tensor<In>(trial, s.input_count()), output_count, image_size);
    record(trial, layer.save());
  });
}

// ---- matmul

template <class T>
Matrix<const T> view(const vector<T>& values, int rows, int columns, int count, bool transposed) {
  if (transposed) return Matrix<const T>(values.data(), columns, rows).batch(count).transposed();
  return Matrix<const T>(values.data(), rows, columns).batch(count);
}

void plain_product(Trial& trial, ProductSize s) {
  const int count = trial.note("batch", s.depth < 50 ? trial.random.between(1, 3) : 1);
  const vector<float> a = draw_floats(trial, count * s.rows * s.depth);
  const vector<float> b = draw_floats(trial, count * s.depth * s.columns);
  vector<float> c = draw_floats(trial, count * s.rows * s.columns);
  const auto left = view(a, s.rows, s.depth, count, trial.choose_flag("a_transposed"));
  const bool transposed = trial.choose_flag("b_transposed");
  const int format = trial.choose("format", 0, 3);
  const vector<uint16_t> bits = to_16_bits(b, format == 1);
  const auto halves = view(bits, s.depth, s.columns, count, transposed);
  const Matrix<float> out = Matrix<float>(c.data(), s.rows, s.columns).batch(count);
  const MatmulOptions options{trial.random.pick({1.0F, 0.3F}), trial.random.pick({0.0F, 0.7F})};
  for_each_id(trial, [&](int id, int ids) {
    if (format == 0) return matmul(left, Float16Matrix{halves}, out, options, id, ids);
    if (format == 1) return matmul(left, Bfloat16Matrix{halves}, out, options, id, ids);
    matmul(left, view(b, s.depth, s.columns, count, transposed), out, options, id, ids);
  });
  record(trial, c);
}

// With so few rows, kernels read B where it lies, even if it is transposed.
void plain_product_of_few_rows(Trial& trial) {
  plain_product(trial, {trial.choose("rows", 1, 8), trial.choose("columns", 16, 70),
                        4 * trial.choose("quads", 1, 20)});
}

constexpr Family kFamilies[] = {
    {"linear_int8", 36, float_linear<WeightType::kInt8>},
    {"linear_fp16", 14, float_linear<WeightType::kFloat16, 2>},
    {"linear_bf16", 14, float_linear<WeightType::kBfloat16, 2>},
    {"linear_fp32", 20, float_linear<WeightType::kFloat32, 4>},
    {"linear_int4_blocks", 10, float_linear<WeightType::kInt4Blocks, 4>},
    {"linear_int8_blocks", 10, float_linear<WeightType::kInt8Blocks, 4>},
    {"linear_given_int4", 28, linear_from_blocks<WeightType::kInt4Blocks>},
    {"linear_given_int8", 28, linear_from_blocks<WeightType::kInt8Blocks>},
    {"linear_gguf", 8, linear_from_gguf},
    {"linear_gated", 16, gated},
    {"linear_saved", 16, saved_linear},
    {"linear_static", 60, static_linear},
    {"layer_dense", 16, [](Trial& trial) { conv_layer(trial, ConvKind::kDense); }},
    {"layer_winograd", 3, [](Trial& trial) { conv_layer(trial, ConvKind::kWinograd); }},
    {"layer_depthwise", 24, [](Trial& trial) { conv_layer(trial, ConvKind::kDepthwise); }},
    {"layer_grouped", 16, [](Trial& trial) { conv_layer(trial, ConvKind::kGrouped); }},
    {"layer_transposed", 6, [](Trial& trial) { conv_layer(trial, ConvKind::kTransposed); }},
    {"matmul", 30, [](Trial& trial) { plain_product(trial, draw_product_size(trial, 4)); }},
    {"matmul_few_rows", 30, plain_product_of_few_rows},
};

}  // namespace

std::span<const Family> layer_families() { return kFamilies; }

}  // namespace briskgemm::same_bits
