// Layers called as an inference runtime calls them: weights packed once, the packer and the stage
// made anew for each call. Only FBGEMM's interface is used, so this also compiles against FBGEMM.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <new>
#include <random>
#include <string>
#include <vector>

#include "fbgemm/Fbgemm.h"
#include "fbgemm/FbgemmFP16.h"

namespace briskgemm::bench {

inline constexpr auto kPlain = fbgemm::matrix_op_t::NoTranspose;
inline constexpr auto kTransposed = fbgemm::matrix_op_t::Transpose;
inline constexpr auto kPerChannel = fbgemm::QuantizationGranularity::OUT_CHANNEL;
inline constexpr int kInputZeroPoint = 120;
inline constexpr int kOutputZeroPoint = 10;

struct Work {
  double operations;  // A multiply-add counts as two.
  std::function<void(int thread_id, int num_threads)> run;

  void operator()() const { run(0, 1); }
};

// Random whole numbers, starting `offset` elements past a cache line.
template <class T>
std::shared_ptr<T> random_array(std::int64_t count, int least, int most, int offset = 0) {
  static constexpr std::align_val_t kLine{64};
  T* block = static_cast<T*>(::operator new((count + offset) * sizeof(T), kLine));
  std::minstd_rand random(count);
  std::generate_n(block + offset, count, [&] {
    return static_cast<T>(least + static_cast<int>(random() % (most - least + 1)));
  });
  return {block + offset, [block](T*) { ::operator delete(block, kLine); }};
}

// Full-range weights with a scale for each output channel, and the arrays that their stages read.
struct Int8Layer {
  Int8Layer(std::int64_t rows, int columns, int depth)
      : weights(random_array<std::int8_t>(std::int64_t{columns} * depth, -128, 127)),
        c_buffer(random_array<std::int32_t>(rows * columns, 0, 0)),
        zero_points(columns),
        offsets(columns),
        scales(columns, 1e-3F),
        bias(columns, 0.5F) {
    for (std::int64_t i = 0; i < std::int64_t{columns} * depth; ++i) {
      offsets[i / depth] += weights.get()[i];
    }
  }

  fbgemm::ReQuantizeOutput<true, kPerChannel, float> to_bytes(const std::int32_t* row_offsets,
                                                              int groups = 1) {
    return {last,
            scales.data(),
            kOutputZeroPoint,
            kInputZeroPoint,
            zero_points.data(),
            row_offsets,
            offsets.data(),
            bias.data(),
            static_cast<std::uint32_t>(bias.size()),
            groups,
            scales.data()};
  }

  std::shared_ptr<std::int8_t> weights;  // Columns x depth.
  std::shared_ptr<std::int32_t> c_buffer;
  std::vector<std::int32_t> zero_points;
  std::vector<std::int32_t> offsets;
  std::vector<float> scales;
  std::vector<float> bias;
  fbgemm::DoNothing<> last;
};

struct Gemm {
  int m, n, k;

  double operations() const { return 2.0 * m * n * k; }
  std::string name() const {
    return std::to_string(m) + "x" + std::to_string(n) + "x" + std::to_string(k);
  }
};

inline auto pack(const Gemm& size, const Int8Layer& layer) {
  return std::make_shared<fbgemm::PackBMatrix<std::int8_t>>(kTransposed, size.k, size.n,
                                                            layer.weights.get(), size.k);
}

struct Layout {
  fbgemm::matrix_op_t op = kPlain;  // Of A.
  int offset = 0;                   // Of A and C from a cache line, in elements.
};

// Bytes in, bytes out. `adapt` may put a stage of its own in place of the built-in one.
template <class Adapt = std::identity>
Work static_linear(Gemm size, Layout layout = {}, Adapt adapt = {}) {
  const auto layer = std::make_shared<Int8Layer>(size.m, size.n, size.k);
  const auto a = random_array<std::uint8_t>(std::int64_t{size.m} * size.k, 0, 255, layout.offset);
  const auto c = random_array<std::uint8_t>(std::int64_t{size.m} * size.n, 0, 0, layout.offset);
  return {size.operations(), [=, b = pack(size, *layer)](int id, int threads) {
            fbgemm::PackAWithRowOffset<std::uint8_t> packed_a(
                layout.op, size.m, size.k, a.get(), layout.op == kPlain ? size.k : size.m);
            fbgemm::fbgemmPacked(packed_a, *b, c.get(), layer->c_buffer.get(), size.n,
                                 adapt(layer->to_bytes(packed_a.getRowOffsetBuffer())), id,
                                 threads);
          }};
}

// Floats in, floats out.
inline Work dynamic_linear(Gemm size) {
  const auto layer = std::make_shared<Int8Layer>(size.m, size.n, size.k);
  const auto a = random_array<float>(std::int64_t{size.m} * size.k, -120, 135);
  const auto c = random_array<float>(std::int64_t{size.m} * size.n, 0, 0);
  return {size.operations(), [=, b = pack(size, *layer)](int id, int threads) {
            fbgemm::PackAWithQuantRowOffset<std::uint8_t> packed_a(
                kPlain, size.m, size.k, a.get(), size.k, nullptr, 1, kInputZeroPoint);
            fbgemm::DoNothing<float, float> last;
            const fbgemm::ReQuantizeForFloat<false, kPerChannel> stage(
                last, 1, layer->scales.data(), kInputZeroPoint, layer->zero_points.data(),
                packed_a.getRowOffsetBuffer(), layer->offsets.data(), layer->bias.data(), size.n);
            fbgemm::fbgemmPacked(packed_a, *b, c.get(), layer->c_buffer.get(), size.n, stage, id,
                                 threads);
          }};
}

template <class Matrix = fbgemm::PackedGemmMatrixFP16>
Work float_linear(Gemm size) {
  const auto a = random_array<float>(std::int64_t{size.m} * size.k, -9, 9);
  const auto c = random_array<float>(std::int64_t{size.m} * size.n, 0, 0);
  const auto weights = random_array<float>(std::int64_t{size.k} * size.n, -9, 9);
  const auto b = std::make_shared<Matrix>(kPlain, size.k, size.n, 1, weights.get());
  return {size.operations(), [=](int id, int threads) {
            fbgemm::cblas_gemm_compute(kPlain, size.m, a.get(), *b, 0, c.get(), id, threads);
          }};
}

template <int D>
Work convolution(const fbgemm::conv_param_t<D>& params, int weight_zero_point = 0) {
  std::int64_t inputs = params.MB;
  std::int64_t outputs = params.MB;
  int depth = params.IC / params.G;
  for (int d = 0; d < D; ++d) {
    inputs *= params.IN_DIM[d];
    outputs *= params.OUT_DIM[d];
    depth *= params.K[d];
  }
  const auto layer = std::make_shared<Int8Layer>(outputs, params.OC, depth);
  layer->zero_points.assign(params.OC, weight_zero_point);
  const auto weights =
      std::make_shared<fbgemm::PackWeightsForConv<D>>(params, layer->weights.get());
  const auto a = random_array<std::uint8_t>(inputs * params.IC, 0, 255);
  const auto c = random_array<std::uint8_t>(outputs * params.OC, 0, 0);
  // In a transposed convolution it is each input pixel that meets every weight once.
  const auto pixels = static_cast<double>(params.transposed ? inputs : outputs);
  return {2 * pixels * params.OC * depth, [=](int id, int threads) {
            auto stage = layer->to_bytes(nullptr, params.G);
            fbgemm::fbgemmConv(params, a.get(), *weights, c.get(), layer->c_buffer.get(), stage, id,
                               threads);
          }};
}

// One image. Kernel, stride and dilation are the same along every axis.
struct ConvLayer {
  const char* name;
  std::vector<int> image;
  int in_channels;
  int out_channels;
  int kernel;
  int stride = 1;
  int groups = 1;
  int dilation = 1;
  bool transposed = false;

  int reach() const { return dilation * (kernel - 1) + 1; }
  int pad() const { return (reach() - 1) / 2; }
  int output_size(int input) const {
    return transposed ? (input - 1) * stride - 2 * pad() + reach()
                      : (input + 2 * pad() - reach()) / stride + 1;
  }
};

template <int D>
Work convolution_in(const ConvLayer& conv) {
  std::array<int, D> image{}, kernel{}, stride{}, dilation{};
  std::array<int, 2 * std::size_t{D}> pads{};
  std::copy_n(conv.image.begin(), D, image.begin());
  kernel.fill(conv.kernel);
  stride.fill(conv.stride);
  dilation.fill(conv.dilation);
  pads.fill(conv.pad());
  const fbgemm::conv_param_t<D> params(1, conv.in_channels, conv.out_channels, image, conv.groups,
                                       kernel, stride, pads, dilation, {}, conv.transposed);
  return convolution(params);
}

inline Work convolution(const ConvLayer& conv) {
  if (conv.image.size() == 1) return convolution_in<1>(conv);
  return conv.image.size() == 2 ? convolution_in<2>(conv) : convolution_in<3>(conv);
}

}  // namespace briskgemm::bench
