// The FBGEMM interface, called as an inference runtime calls it: weights packed once, the
// activation packer and output stage built per thread and per call. Compiled twice, against
// FBGEMM and against BriskGEMM.
#include <fbgemm/Fbgemm.h>
#include <fbgemm/FbgemmFP16.h>
#include <omp.h>

#include <memory>

#include "worker.h"

namespace compare {
namespace {

using namespace fbgemm;  // NOLINT(google-build-using-namespace)

constexpr auto kPlain = matrix_op_t::NoTranspose;
constexpr auto kPerChannel = QuantizationGranularity::OUT_CHANNEL;

struct Layer {
  Buffer<std::int32_t> b_zero, col_offsets, accumulators;
  Buffer<float> multiplier, act_times_weight;

  explicit Layer(const Case& c)
      : b_zero(c.n, c.b_zero), col_offsets(c.n), accumulators(static_cast<std::size_t>(c.m) * c.n) {
    for (int j = 0; j < c.n; ++j) {
      for (int i = 0; i < c.k; ++i)
        col_offsets[j] += c.b[static_cast<std::size_t>(j) * c.k + i] - c.b_zero;
      act_times_weight.push_back(c.a_scale * c.b_scale[j]);
      multiplier.push_back(act_times_weight[j] / c.c_scale);
    }
  }
};

template <typename Work>
Call on_threads(const Case& c, Work work) {
  if (c.threads == 1) return [work] { work(0, 1); };
  return [work, threads = c.threads] {
#pragma omp parallel num_threads(threads)
    work(omp_get_thread_num(), threads);
  };
}

auto pack_weights(const Case& c) {
  return std::make_shared<PackBMatrix<std::int8_t>>(matrix_op_t::Transpose, c.k, c.n, c.b.data(),
                                                    c.k);
}

template <QuantizationGranularity Granularity>
Call linear(Case& c) {
  return on_threads(
      c, [&c, l = std::make_shared<Layer>(c), pack_b = pack_weights(c)](int id, int threads) {
        PackAWithRowOffset<std::uint8_t> pack_a(kPlain, c.m, c.k, c.a.data(), c.k);
        DoNothing<> last;
        ReQuantizeOutput<true, Granularity, float> output(
            last, l->multiplier.data(), c.c_zero, c.a_zero, l->b_zero.data(),
            pack_a.getRowOffsetBuffer(), l->col_offsets.data(), c.bias.data(), c.n, 1,
            l->act_times_weight.data());
        fbgemmPacked(pack_a, *pack_b, c.c.data(), l->accumulators.data(), c.n, output, id, threads);
      });
}

Call dynamic_linear(Case& c) {
  return on_threads(
      c, [&c, l = std::make_shared<Layer>(c), pack_b = pack_weights(c)](int id, int threads) {
        PackAWithQuantRowOffset<std::uint8_t> pack_a(kPlain, c.m, c.k, c.a_float.data(), c.k,
                                                     nullptr, c.a_scale, c.a_zero);
        DoNothing<float, float> last;
        ReQuantizeForFloat<false, kPerChannel> output(last, c.a_scale, c.b_scale.data(), c.a_zero,
                                                      l->b_zero.data(), pack_a.getRowOffsetBuffer(),
                                                      l->col_offsets.data(), c.bias.data(), c.n);
        fbgemmPacked(pack_a, *pack_b, c.c_float.data(), l->accumulators.data(), c.n, output, id,
                     threads);
      });
}

Call convolution(Case& c) {
  const conv_param_t<2> shape(c.batch, c.channels, c.n, {c.size, c.size}, c.groups,
                              {c.kernel, c.kernel}, {c.stride, c.stride},
                              {c.pad, c.pad, c.pad, c.pad});
  auto weights = std::make_shared<PackWeightsForConv<2>>(shape, c.b.data());
  return on_threads(c, [&c, shape, weights, l = std::make_shared<Layer>(c)](int id, int threads) {
    DoNothing<> last;
    ReQuantizeOutput<true, kPerChannel, float> output(
        last, l->multiplier.data(), c.c_zero, c.a_zero, l->b_zero.data(), nullptr,
        l->col_offsets.data(), c.bias.data(), c.n, c.groups, l->act_times_weight.data());
    fbgemmConv(shape, c.a.data(), *weights, c.c.data(), l->accumulators.data(), output, id,
               threads);
  });
}

Call half_linear(Case& c) {
  const std::vector<float> b(c.b.begin(), c.b.end());
  auto pack_b =
      std::make_shared<PackedGemmMatrixFP16>(matrix_op_t::Transpose, c.k, c.n, 1.0f, b.data());
  return on_threads(c, [&c, pack_b](int id, int threads) {
    cblas_gemm_compute(kPlain, c.m, c.a_float.data(), *pack_b, 0.0f, c.c_float.data(), id, threads);
  });
}

}  // namespace

const int kOutputOffset = 0;

Call prepare(Case& c) {
  if (c.kind == "linear") return linear<kPerChannel>(c);
  if (c.kind == "asymmetric") return linear<QuantizationGranularity::TENSOR>(c);
  if (c.kind == "dynamic") return dynamic_linear(c);
  if (c.kind == "pack") return [&c] { pack_weights(c); };
  if (c.is_conv()) return convolution(c);
  if (c.kind == "fp16") return half_linear(c);
  return {};
}

}  // namespace compare
