// The utilities and the packers give the same bits whatever rounding or flushing the caller has
// set.
#include <gtest/gtest.h>
#include <cstring>
#include <functional>
#include <vector>

#include "briskgemm/quantization.h"
#include "fbgemm/Fbgemm.h"
#include "fbgemm/FbgemmFP32.h"
#include "fbgemm/FbgemmSparse.h"
#include "support/each_target.h"
#include "support/float_modes.h"
#include "support/random.h"
#include "support/short_names.h"

namespace briskgemm::test {
namespace {

using UtilitiesEnvironment = EachTarget;
BRISKGEMM_FOR_EACH_TARGET(UtilitiesEnvironment);

constexpr int kElements = 100;

// Writes at most kElements results of at most four bytes each.
using Call = std::function<void(const float* reals, const std::int32_t* sums, void* to)>;

// The calls do no arithmetic of their own. Reals and scales are both about `unit`.
void expect_same_bits(const char* name, float unit, const Call& call) {
  Random random;
  const std::vector<float> reals = random.values<float>(kElements, -90 * unit, 90 * unit);
  const std::vector<std::int32_t> sums = random.values<std::int32_t>(kElements);
  std::vector<std::uint32_t> expected(kElements);
  call(reals.data(), sums.data(), expected.data());
  for (const int rounding : kRoundings) {
    std::vector<std::uint32_t> actual(kElements);
    run_with_rounding(rounding, [&] { call(reals.data(), sums.data(), actual.data()); });
    EXPECT_EQ(actual, expected) << name << " with unit " << unit << ", rounding " << rounding;
  }
}

TEST_P(UtilitiesEnvironment, FbgemmsQuantizing) {
  for (const float scale : {0.7F, 5e-39F}) {
    const fbgemm::TensorQuantizationParams params{scale, 3, 8};
    const fbgemm::RequantizationParams requantizing{0.3F, 0, 0, {scale, 3, 32}};
    expect_same_bits("Quantize", scale, [&](auto* reals, auto*, void* to) {
      auto* bytes = static_cast<std::int8_t*>(to);
      fbgemm::Quantize(reals, bytes, kElements, params);
      fbgemm::QuantizeGroupwise(reals, 1, 1, kElements, 1, &scale, &params.zero_point,
                                bytes + kElements);
      for (int i = 0; i < kElements; ++i) {
        bytes[2 * kElements + i] = fbgemm::Quantize<std::int8_t>(reals[i], params);
      }
    });
    expect_same_bits("Dequantize", scale, [&](auto*, auto* sums, void* to) {
      auto* reals = static_cast<float*>(to);
      fbgemm::Dequantize(sums, reals, kElements / 2, params);
      for (int i = kElements / 2; i < kElements; ++i)
        reals[i] = fbgemm::Dequantize(sums[i], params);
    });
    expect_same_bits("FusedQuantizeDequantize", scale, [&](auto* reals, auto*, void* to) {
      fbgemm::FusedQuantizeDequantize<std::int8_t>(reals, static_cast<float*>(to), kElements,
                                                   params);
    });
    expect_same_bits("Requantize", scale, [&](auto*, auto* sums, void* to) {
      auto* out = static_cast<std::int32_t*>(to);
      fbgemm::Requantize(sums, out, kElements / 2, requantizing);
      for (int i = kElements / 2; i < kElements; ++i) {
        out[i] = fbgemm::Requantize<std::int32_t>(sums[i], requantizing);
      }
    });
  }
}

TEST_P(UtilitiesEnvironment, ChoosingAndOurOwnQuantizing) {
  for (const float scale : {0.7F, 1e-41F}) {
    expect_same_bits("choosing", scale, [&](auto* reals, auto*, void* to) {
      auto* scales = static_cast<float*>(to);
      for (int i = 0; i < kElements; i += 4) {
        fbgemm::FindMinMax(reals + i, scales + i, scales + i + 1, 4);
        scales[i + 2] = fbgemm::ChooseQuantizationParams(scales[i], scales[i + 1], 0, 255).scale;
        scales[i + 3] = choose_quantization<std::int8_t>(scales[i], scales[i + 1]).scale;
      }
    });
    expect_same_bits("quantize", scale, [&](auto* reals, auto*, void* to) {
      std::vector<std::int8_t> bytes(kElements);
      quantize({reals, kElements}, {scale, 3}, bytes);
      dequantize(bytes, {scale, 3}, {static_cast<float*>(to), kElements});
    });
  }
}

TEST_P(UtilitiesEnvironment, ConvertingAndPackingFloats) {
  for (const float unit : {0.7F, 1e-7F, 1e-41F}) {
    expect_same_bits("16 bits", unit, [&](auto* reals, auto*, void* to) {
      fbgemm::FloatToFloat16_simd(reals, static_cast<fbgemm::float16*>(to), kElements, true);
      fbgemm::FloatToBfloat16_simd(reals, static_cast<fbgemm::bfloat16*>(to) + kElements,
                                   kElements);
    });
    expect_same_bits("RoundToFloat16", unit, [&](auto* reals, auto*, void* to) {
      fbgemm::RoundToFloat16(reals, static_cast<float*>(to), kElements, true);
    });
    expect_same_bits("packing", unit, [&](auto* reals, auto*, void* to) {
      fbgemm::PackedGemmMatrixFP32(kPlain, 1, kElements, 0.3F, reals)
          .unpack(static_cast<float*>(to), kPlain);
    });
  }
}

TEST_P(UtilitiesEnvironment, SparseWeights) {
  constexpr auto kTensor = fbgemm::QuantizationGranularity::TENSOR;
  const std::vector<float> b = Random().values<float>(kElements * 3, -1, 1);
  for (const float unit : {0.7F, 1e-41F}) {
    expect_same_bits("SparseDenseMM", unit, [&](auto* reals, auto*, void* to) {
      const auto a = fbgemm::fbgemmDenseToCSR(1, 3, reals);
      fbgemm::SparseDenseMM(1, kElements, a->rowPtr.data(), a->colIdx.data(), a->values.data(),
                            b.data(), kElements, static_cast<float*>(to), kElements);
    });
    const fbgemm::trRequantizationParams_t params{.act_zero_point = 0,
                                                  .weight_zero_points = nullptr,
                                                  .C_zero_point = 128,
                                                  .C_scale = unit * 2e7F,
                                                  .weight_row_offsets = nullptr,
                                                  .act_col_offsets = nullptr,
                                                  .bias = nullptr,
                                                  .act_times_w_scale = &unit};
    expect_same_bits("trRequantizeOpt", unit, [&](auto*, auto* sums, void* to) {
      fbgemm::trRequantizeOpt<false, true, true, false, kTensor>(
          static_cast<std::uint8_t*>(to), sums, {0, 1, 0, kElements}, kElements, kElements, params);
    });
  }
}

}  // namespace
}  // namespace briskgemm::test
