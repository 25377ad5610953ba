// What happens to a finished sum, as plain data that the kernels apply in registers.
#pragma once

#include <cstdint>

#include "briskgemm/activation.h"
#include "briskgemm/detail/infinity.h"

namespace briskgemm {

class KeptProduct;
struct LoweredEpilogue;

namespace detail {

enum class Output : std::uint8_t { kInt32, kUint8, kInt8, kFloat };

/// Which columns share one scale and one weight zero point.
enum class Granularity : std::uint8_t { kTensor, kGroup, kColumn };

/// For row i and column j, where q is 0, j / columns_per_group or j as the granularity says. A null
/// array drops its term or its division.
///
/// With int8 weights, this integer is exact:
///
///     x = sum - a_zero_point * column_offsets[j] - row_sum[i] * b_zero_points[q] + int_bias[j]
///
///     kInt32   x
///     kFloat   y = fma(x, a_scale * scales[q], float_bias[j])
///     k*Int8   y = (x + float_bias[j] / bias_scales[q]) * scales[q]
///
/// With float weights the sum starts from float_bias[j], and with block weights it ends with it.
/// Those sums are y. Then, with r an element of Destination::residual:
///
///     kFloat   clamp(function(fma(r, residual_scale, y)), min, max)
///     k*Int8   y = function(fma(r - residual_zero_point, residual_scale, y))
///              clamp(rne(y * after_function_scale) + c_zero_point, min, max)
struct Epilogue {
  Output output = Output::kInt32;
  Granularity granularity = Granularity::kTensor;
  ActivationFunction function = ActivationFunction::kNone;
  int columns_per_group = 1;

  std::int32_t a_zero_point = 0;
  float a_scale = 1;
  const std::int32_t* column_offsets = nullptr;
  const std::int32_t* b_zero_points = nullptr;
  const std::int32_t* int_bias = nullptr;
  const float* scales = nullptr;
  const float* float_bias = nullptr;
  const float* bias_scales = nullptr;

  float residual_scale = 1;
  std::int32_t residual_zero_point = 0;  ///< Within the output's type.

  float slope = 0;                 ///< Of ActivationFunction::kLeakyRelu.
  float after_function_scale = 1;  ///< Applies only with a function.

  std::int32_t c_zero_point = 0;
  /// In the output's units. Bytes also saturate to their type.
  float min = kMinusInfinity;
  float max = kPlusInfinity;
};

/// Some finished results: consecutive rows, and columns of one group.
struct FinishedBlock {
  int first_row;
  int rows;
  int first_column;
  int columns;
  void* results;  ///< The block's origin.
  int ld;
  /// The sum of each of these rows of A over the group, or null unless Stage::wants_row_sums.
  const std::int32_t* row_sums;
};

/// A step that the kernels can't apply, and that follows them on each block.
struct Stage {
  void (*run)(const void* context, const FinishedBlock& block);
  const void* context;
  bool wants_row_sums;
};

/// Where results go: through the epilogue, and then optionally to a stage.
struct Destination {
  const Epilogue* epilogue;
  /// Receives the epilogue's results. If null, they wait in scratch for the stage, and are int32.
  void* c = nullptr;
  std::int64_t ldc = 0;
  /// Has the output's type and strides, and may be the output itself.
  const void* residual = nullptr;
  const Stage* stage = nullptr;
  /// `epilogue` as a layer has lowered it beforehand, for all columns.
  const LoweredEpilogue* lowered = nullptr;
  /// The launches that it has planned beforehand for a few rows.
  const KeptProduct* kept = nullptr;
};

}  // namespace detail
}  // namespace briskgemm
