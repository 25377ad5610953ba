// All that needs no generated code: quantizing, converting, embedding bags, sparse and int64
// products.
#include <bit>
#include <type_traits>

#include "briskgemm/embedding_bag.h"
#include "briskgemm/quantization.h"
#include "fbgemm/FbgemmConvert.h"
#include "fbgemm/FbgemmEmbedding.h"
#include "fbgemm/FbgemmI64.h"
#include "fbgemm/FbgemmSparse.h"
#include "fbgemm/QuantUtils.h"
#include "fbgemm/QuantizationHelpers.h"
#include "same_bits/cases.h"

namespace briskgemm::same_bits {
namespace {

// Records the `count` elements that `fill` writes, and returns them.
template <class T, class Fill>
vector<T> record_filled(Trial& trial, int count, const Fill& fill) {
  vector<T> results(count);
  fill(results.data());
  record(trial, results);
  return results;
}

// ---- Quantizing and converting

template <class T>
void quantize_to(Trial& trial) {
  const int count = trial.choose("count", 1, 200);
  vector<float> reals = draw_floats(trial, count);
  const int precision = trial.note("precision", 8 * sizeof(T) - trial.random.pick({0, 0, 1}));
  // With a scale of 1/4, the multiples of 1/8 are ties.
  const fbgemm::TensorQuantizationParams params{trial.random.pick({0.25F, 0.013F, 1e-4F}),
                                                trial.random.between(0, 60), precision};
  for (int i = 0; i < count; i += 5) reals[i] = static_cast<float>(i - 40) / 8;
  const vector<T> steps = record_filled<T>(
      trial, count, [&](T* to) { fbgemm::Quantize(reals.data(), to, count, params); });
  record_filled<float>(trial, count,
                       [&](float* to) { fbgemm::Dequantize(steps.data(), to, count, params); });
  record_filled<float>(trial, count, [&](float* to) {
    fbgemm::FusedQuantizeDequantize<T>(reals.data(), to, count, params);
  });
  trial.record(fbgemm::Quantize<T>(reals.back(), params));
  trial.record(fbgemm::Dequantize<T>(steps.back(), params));

  const vector<int32_t> sums = trial.random.values<int32_t>(count, -99999, 99999);
  fbgemm::RequantizationParams how{trial.random.real(1e-4F, 1e-2F), 0, 0, params};
  fbgemm::ChooseRequantizationMultiplier(how.real_multiplier, &how.multiplier, &how.right_shift);
  record_filled<T>(trial, count, [&](T* to) { fbgemm::Requantize(sums.data(), to, count, how); });
  record_filled<T>(trial, count,
                   [&](T* to) { fbgemm::RequantizeFixedPoint(sums.data(), to, count, how); });
  trial.record(fbgemm::Requantize<T>(sums.back(), how));
  trial.record(fbgemm::RequantizeFixedPoint<T>(sums.back(), how));
}

void quantize_groups(Trial& trial) {
  const int groups = trial.choose("groups", 1, 4);
  const int channels = groups * trial.choose("group_channels", 1, 20);
  const int pixels = trial.choose("pixels", 1, 20);
  const vector<float> reals = draw_floats(trial, 2 * channels * pixels);
  const vector<float> scales = trial.random.values<float>(groups, 0.01F, 0.1F);
  const vector<int32_t> zero_points = trial.random.values<int32_t>(groups, 0, 100);
  record_filled<uint8_t>(trial, reals.size(), [&](uint8_t* to) {
    fbgemm::QuantizeGroupwise(reals.data(), 2, channels, pixels, groups, scales.data(),
                              zero_points.data(), to);
  });
  record_filled<int8_t>(trial, reals.size(), [&](int8_t* to) {
    fbgemm::QuantizeGroupwise<int8_t, fbgemm::layout_t::KXC>(
        reals.data(), 2, channels, pixels, groups, scales.data(), zero_points.data(), to);
  });
}

template <class T>
void quantize_as_onnx(Trial& trial) {
  const vector<float> reals = draw_floats(trial, trial.choose("count", 1, 200));
  const float least = trial.random.real(-3, 0);
  const Quantization quantization = choose_quantization<T>(least, trial.random.real(0, 3));
  vector<T> bytes(reals.size());
  quantize(reals, quantization, bytes);
  record(trial, bytes);
  record_filled<float>(trial, reals.size(),
                       [&](float* to) { dequantize(bytes, quantization, {to, bytes.size()}); });
}

void choose_parameters(Trial& trial) {
  const vector<float> reals = draw_floats(trial, trial.choose("count", 1, 100));
  record_filled<float>(trial, 2, [&](float* to) {
    fbgemm::FindMinMax(reals.data(), to, to + 1, std::ssize(reals));
  });
  const float size = trial.random.pick({1.0F, 1.0F, 1e-3F, 1e-40F, 1e37F});
  const float least = size * trial.random.real(-9, 1);
  const float most = least + size * trial.random.real(0, 9);
  const bool symmetric = trial.choose_flag("symmetric");
  const fbgemm::TensorQuantizationParams params = fbgemm::ChooseQuantizationParams(
      least, most, 0, 255, symmetric, trial.choose_flag("power_of_two"));
  const Quantization own = choose_quantization<int8_t>(least, most);
  record(trial, vector<float>{params.scale, params.Min(), params.Max(), own.scale});
  record(trial, vector<int32_t>{params.zero_point, own.zero_point});
}

// These promise the bits of NaNs too.
void convert(Trial& trial) {
  const int count = trial.choose("count", 1, 300);
  vector<float> reals = draw_floats(trial, count);
  for (int i = 0; i < count; i += 2) {
    const std::uint32_t mask = trial.random.pick({~0U, ~0xfffU, ~0x7fffU});  // For ties.
    reals[i] = std::bit_cast<float>(static_cast<std::uint32_t>(trial.random.bits()) & mask);
  }
  const bool clips = trial.choose_flag("clips");
  vector<uint16_t> halves(count);
  fbgemm::FloatToFloat16_simd(reals.data(), halves.data(), count, clips);
  trial.record(halves);
  fbgemm::FloatToBfloat16_simd(reals.data(), halves.data(), count);
  trial.record(halves);
  fbgemm::RoundToFloat16(reals.data(), reals.data(), count, clips, trial.choose_flag("flushes"));
  trial.record(reals);
  halves = trial.random.values<uint16_t>(count);
  fbgemm::Float16ToFloat_simd(halves.data(), reals.data(), count);
  trial.record(reals);
  fbgemm::Bfloat16ToFloat_simd(halves.data(), reals.data(), count);
  trial.record(reals);
}

template <class T>
void transpose(Trial& trial) {
  const int rows = trial.choose("rows", 1, 70);
  const int columns = trial.choose("columns", 1, 70);
  const vector<T> from = trial.random.values<T>(rows * columns);
  record_filled<T>(trial, rows * columns, [&](T* to) {
    fbgemm::transpose_simd(rows, columns, from.data(), columns, to, rows);
  });
}

// ---- Embedding bags

constexpr int kTableRows = 12;

struct Bags {
  explicit Bags(Trial& trial) : count(trial.choose("bags", 1, 6)) {
    for (int bag = 0; bag < count; ++bag) {
      offsets.push_back(offsets.back() + trial.random.between(0, 9));
    }
    indices = trial.random.values<int32_t>(offsets.back(), 0, kTableRows - 1);
    weights = trial.random.values<float>(indices.size(), -2, 2);
  }

  int count;
  vector<int32_t> offsets{0};
  vector<int32_t> indices;
  vector<float> weights;
};

EmbeddingBag draw_table(Trial& trial, RowType type) {
  const int width = trial.choose("width", 1, trial.random.pick({20, 70, 300}));
  const Pooling pooling = trial.choose_flag("mean") ? Pooling::kMean : Pooling::kSum;
  return {{kTableRows, width, type, pooling},
          trial.random.values<float>(kTableRows * width, -3, 3)};
}

void own_bags(Trial& trial) {
  const EmbeddingBag table = draw_table(trial, static_cast<RowType>(trial.choose("type", 0, 5)));
  record(trial, table.save());
  const Bags bags(trial);
  vector<float> output(bags.count * table.options().embedding_dim);
  for_each_id(trial,
              [&](int id, int ids) { table.run(bags.indices, bags.offsets, output, id, ids); });
  record(trial, output);
  table.run_with_weights(bags.indices, bags.offsets, bags.weights, output);
  record(trial, output);
}

template <class Out, class Kernel, class... Remapping>
void run_bags(Trial& trial, const EmbeddingBag& table, const Kernel& kernel,
              const Remapping&... remapping) {
  const Bags bags(trial);
  record_filled<Out>(trial, bags.count * table.options().embedding_dim, [&](Out* to) {
    trial.record(kernel(bags.count, std::ssize(bags.indices), kTableRows, table.rows().data(),
                        bags.indices.data(), bags.offsets.data(), bags.weights.data(), to,
                        remapping.data()...));
  });
}

void fbgemm_bags(Trial& trial) {
  const int bits = trial.note("bits", trial.random.pick({8, 4, 2}));
  const EmbeddingBag table =
      draw_table(trial, bits == 8 ? RowType::kInt8 : (bits == 4 ? RowType::kInt4 : RowType::kInt2));
  const int width = table.options().embedding_dim;
  const bool weighs = trial.choose_flag("weighs");
  const bool mean = table.options().pooling == Pooling::kMean;
  const bool positional = trial.choose_flag("positional");
  const bool to_bf16 = trial.choose_flag("to_bf16");
  const vector<int32_t> remapping = trial.random.values<int32_t>(kTableRows, -1, kTableRows - 1);
  if (bits == 8) {
    run_bags<uint16_t>(trial, table,
                       fbgemm::GenerateEmbeddingSpMDM<uint8_t, int32_t, int32_t, uint16_t>(
                           width, weighs, mean, 16, positional, true, to_bf16));
    run_bags<float>(
        trial, table,
        fbgemm::GenerateEmbeddingSpMDMRowWiseSparse<uint8_t, int32_t>(width, weighs, mean),
        remapping);
  } else {
    run_bags<uint16_t>(trial, table,
                       fbgemm::GenerateEmbeddingSpMDMNBitWithStrides<int32_t, int32_t, uint16_t>(
                           bits, width, weighs, mean, 16, positional, true, -1, -1, true, to_bf16));
    run_bags<float>(
        trial, table,
        fbgemm::GenerateEmbeddingSpMDMNBitRowWiseSparse<int32_t>(bits, width, weighs, mean),
        remapping);
  }
}

template <class T>
void row_coding(Trial& trial) {
  const int rows = trial.choose("rows", 1, 20);
  const int width = 4 * trial.choose("quads", 1, 25);
  const int bits = trial.note("bits", trial.random.pick({8, 4, 2}));
  const float size = trial.random.pick({1.0F, 1e-6F, 1000.0F});
  vector<T> table;
  for (const float real : trial.random.values<float>(rows * width, -size, size)) {
    table.push_back(std::is_same_v<T, float> ? real : fbgemm::cpu_float2half(real));
  }
  auto coded = record_filled<uint8_t>(trial, rows * (width + 8), [&](uint8_t* to) {
    fbgemm::FloatOrHalfToFused8BitRowwiseQuantizedSBFloat(table.data(), rows, width, to);
  });
  record_filled<T>(trial, rows * width, [&](T* to) {
    fbgemm::Fused8BitRowwiseQuantizedSBFloatToFloatOrHalf(coded.data(), rows, width + 8, to);
  });
  const int row_bytes = width * bits / 8 + 4;
  coded = record_filled<uint8_t>(trial, rows * row_bytes, [&](uint8_t* to) {
    fbgemm::FloatOrHalfToFusedNBitRowwiseQuantizedSBHalf(bits, table.data(), rows, width, to);
  });
  record_filled<T>(trial, rows * width, [&](T* to) {
    fbgemm::FusedNBitRowwiseQuantizedSBHalfToFloatOrHalf(bits, coded.data(), rows, row_bytes, to);
  });
}

// ---- Other products

ProductSize draw_small_size(Trial& trial) {
  return {trial.choose("rows", 1, 12), trial.choose("columns", 1, trial.random.pick({4, 100})),
          trial.choose("depth", 1, 80)};
}

template <class T>
vector<T> thinned(Trial& trial, vector<T> values) {
  for (T& value : values) value = trial.random.one_in(5) ? value : T{};
  return values;
}

void sparse_floats(Trial& trial) {
  const ProductSize s = draw_small_size(trial);
  const vector<float> dense = thinned(trial, draw_floats(trial, s.rows * s.depth));
  const auto a = fbgemm::fbgemmDenseToCSR(s.rows, s.depth, dense.data());
  const vector<float> b = draw_floats(trial, s.depth * s.columns);
  vector<float> c = draw_floats(trial, s.rows * s.columns);
  fbgemm::SparseDenseMM(s.rows, s.columns, a->rowPtr.data(), a->colIdx.data(), a->values.data(),
                        b.data(), s.columns, c.data(), s.columns, trial.choose_flag("adds"));
  record(trial, c);
}

void sparse_bytes(Trial& trial) {
  const ProductSize s = draw_small_size(trial);
  const vector<int8_t> dense = thinned(trial, draw_weights(trial, s.rows * s.depth));
  const auto a = fbgemm::fbgemmDenseToBCSR(s.rows, s.depth, dense.data());
  const vector<uint8_t> b = draw_activations(trial, s.depth * s.columns);
  const vector<float> bias = trial.random.values<float>(s.rows, -9, 9);
  const vector<float> scales = trial.random.values<float>(s.rows, 1e-4F, 1e-3F);
  const vector<int32_t> zero_points = trial.random.values<int32_t>(s.rows, -9, 9);
  const vector<int32_t> column_offsets = trial.random.values<int32_t>(s.columns, 0, 999);
  fbgemm::trRequantizationParams_t params{
      7,           nullptr,      100, 0.1F, a->row_offsets.data(), column_offsets.data(),
      bias.data(), scales.data()};
  constexpr auto kByRow = fbgemm::QuantizationGranularity::OUT_CHANNEL;
  vector<int32_t> sums(s.rows * s.columns);
  record_filled<uint8_t>(trial, sums.size(), [&](uint8_t* to) {
    fbgemm::fbgemmSparseDenseInt8MM<true, kByRow>(s.columns, a, b.data(), s.columns, sums.data(),
                                                  to, s.columns, params);
  });
  record(trial, sums);
  params.weight_zero_points = zero_points.data();
  record_filled<uint8_t>(trial, sums.size(), [&](uint8_t* to) {
    fbgemm::trRequantizeOpt<false, false, false, true, kByRow>(
        to, sums.data(), {0, s.rows, 0, s.columns}, s.columns, s.columns, params);
  });
}

void avoid_overflow(Trial& trial) {
  const ProductSize s = draw_small_size(trial);
  const vector<uint8_t> a = draw_activations(trial, s.rows * s.depth);
  vector<int8_t> b = trial.random.values<int8_t>(s.depth * s.columns);
  fbgemm::avoidOverflow(s.rows, s.columns, s.depth, a.data(), b.data());
  record(trial, b);
}

void int64_product(Trial& trial) {
  const ProductSize s = draw_small_size(trial);
  const auto draw = [&](int count) {
    vector<int64_t> values(count);
    for (int64_t& value : values) value = static_cast<int64_t>(trial.random.bits());
    return values;
  };
  const vector<int64_t> a = draw(s.rows * s.depth);
  const vector<int64_t> b = draw(s.depth * s.columns);
  vector<int64_t> c = draw(s.rows * s.columns);
  const bool flips_a = trial.choose_flag("a_transposed");
  const bool flips_b = trial.choose_flag("b_transposed");
  using enum fbgemm::matrix_op_t;
  fbgemm::cblas_gemm_i64_i64acc(
      flips_a ? Transpose : NoTranspose, flips_b ? Transpose : NoTranspose, s.rows, s.columns,
      s.depth, a.data(), flips_a ? s.rows : s.depth, b.data(), flips_b ? s.depth : s.columns,
      trial.choose_flag("adds"), c.data(), s.columns);
  record(trial, c);
}

constexpr Family kFamilies[] = {
    {"quantize_uint8", 20, quantize_to<uint8_t>},
    {"quantize_int8", 20, quantize_to<int8_t>},
    {"quantize_uint16", 10, quantize_to<uint16_t>},
    {"quantize_int32", 10, quantize_to<int32_t>},
    {"quantize_groups", 10, quantize_groups},
    {"quantize_onnx_uint8", 20, quantize_as_onnx<uint8_t>},
    {"quantize_onnx_int8", 20, quantize_as_onnx<int8_t>},
    {"choose_parameters", 200, choose_parameters},
    {"convert", 40, convert},
    {"transpose_8_bits", 6, transpose<uint8_t>},
    {"transpose_16_bits", 6, transpose<uint16_t>},
    {"transpose_32_bits", 6, transpose<int32_t>},
    {"bags_own", 70, own_bags},
    {"bags_fbgemm", 40, fbgemm_bags},
    {"row_coding_fp32", 20, row_coding<float>},
    {"row_coding_fp16", 20, row_coding<fbgemm::float16>},
    {"sparse_floats", 20, sparse_floats},
    {"sparse_bytes", 20, sparse_bytes},
    {"avoid_overflow", 6, avoid_overflow},
    {"int64_product", 12, int64_product},
};

}  // namespace

std::span<const Family> utility_families() { return kFamilies; }

}  // namespace briskgemm::same_bits
