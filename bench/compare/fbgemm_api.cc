// The FBGEMM interface, called as an inference runtime calls it: weights packed once, the
// activation packer and output stage built per thread and per call. Compiled twice, against
// FBGEMM and against BriskGEMM.
#include <fbgemm/Fbgemm.h>
#include <fbgemm/FbgemmFP16.h>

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

// Plain sums with 64-bit indices and offsets, as torch.nn.EmbeddingBag has them. The bags are
// equally long, so the same offsets serve every thread.
template <typename In, typename Kernel>
Call sum_bags(Case& c, const Kernel& kernel) {
  const Call sum = on_threads(c, [&c, &bags = c.bags, kernel](int id, int threads) {
    const std::int64_t first = bags.count * id / threads;
    const std::int64_t count = bags.count * (id + 1) / threads - first;
    kernel(count, count * bags.length, bags.rows, reinterpret_cast<const In*>(bags.table.data()),
           bags.indices() + bags.offsets[first], bags.offsets.data(), nullptr,
           c.c_float.data() + first * bags.dim);
  });
  return [&c, sum] {
    sum();
    c.bags.move_on();
  };
}

Call embedding_bags(Case& c) {
  using Index = std::int64_t;
  const int bits = c.bags.bits;
  const Index dim = c.bags.dim;
  if (bits == 32)
    return sum_bags<float>(c, GenerateEmbeddingSpMDM<float, Index, Index>(dim, false, false));
  if (bits == 16)
    return sum_bags<float16>(c, GenerateEmbeddingSpMDM<float16, Index, Index>(dim, false, false));
  if (bits == 8)
    return sum_bags<std::uint8_t>(
        c, GenerateEmbeddingSpMDM<std::uint8_t, Index, Index>(dim, false, false));
  return sum_bags<std::uint8_t>(c,
                                GenerateEmbeddingSpMDMNBit<Index, Index>(bits, dim, false, false));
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
  if (c.kind == "bag") return embedding_bags(c);
  return {};
}

}  // namespace compare
