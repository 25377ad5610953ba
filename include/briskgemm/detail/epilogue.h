// What happens to a finished sum, as plain data that the kernels apply in registers.
#pragma once

#include <cstdint>
#include <limits>

#include "fbgemm/Utils.h"

namespace briskgemm::detail {

enum class Output : std::uint8_t { kInt32, kUint8, kInt8, kFloat };

/// For the sum of row i and column j, with q = j / columns_per_scale, in wrapping 32-bit integers:
///
///     x = sum - a_zero_point * column_offsets[j] - row_sum[i] * b_zero_points[q] + int_bias[j]
///
/// A null array drops its term or its division. Then, in floats:
///
///     kInt32   x
///     kFloat   y = fma(x, a_scale * scales[q], float_bias[j]) + residual
///              clamp(gelu(y), min, max)
///     k*Int8   y = (x + float_bias[j] / bias_scales[q]) * scales[q]
///              y = fma(residual - residual_zero_point, residual_scale, y)
///              clamp(rne(gelu(y) * after_gelu_scale) + c_zero_point, min, max)
struct Epilogue {
  Output output = Output::kInt32;
  fbgemm::QuantizationGranularity granularity = fbgemm::QuantizationGranularity::TENSOR;
  int columns_per_group = 1;  ///< columns_per_scale at GROUP granularity.

  std::int32_t a_zero_point = 0;
  const std::int32_t* column_offsets = nullptr;
  const std::int32_t* b_zero_points = nullptr;
  const std::int32_t* int_bias = nullptr;

  float a_scale = 1;
  const float* scales = nullptr;
  const float* float_bias = nullptr;
  const float* bias_scales = nullptr;

  /// Has the output's type and strides. It may be the output itself.
  const void* residual = nullptr;
  float residual_scale = 1;
  std::int32_t residual_zero_point = 0;  ///< Within the output's type.

  bool gelu = false;
  float after_gelu_scale = 1;  ///< Applies only with `gelu`.

  std::int32_t c_zero_point = 0;
  /// In the output's units. Bytes also saturate to their type.
  float min = -std::numeric_limits<float>::infinity();
  float max = std::numeric_limits<float>::infinity();
};

/// Where results go: the fused epilogue, then optionally a stage that the kernels can't apply.
struct Destination {
  Epilogue epilogue;
  /// Receives the epilogue's results. If null, they go to scratch and must be int32.
  void* c = nullptr;
  std::int64_t ldc = 0;
  /// Called on each finished block, which lies within one group. `results` is the block's origin.
  void (*then)(const void* context, void* results, const fbgemm::block_type_t& block,
               int ld_results) = nullptr;
  const void* context = nullptr;
};

/// Applies `epilogue` to a block of sums. `sums` and `row_sums` start at the block, `c` at the
/// whole matrix.
void apply_epilogue(const Epilogue& epilogue, const std::int32_t* row_sums,
                    const std::int32_t* sums, int ld_sums, const fbgemm::block_type_t& block,
                    void* c, int ldc);

}  // namespace briskgemm::detail
