// Random parameters for requantizing by rows, and what they should give.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "fbgemm/FbgemmSparse.h"
#include "support/guarded_buffer.h"
#include "support/random.h"

namespace briskgemm::test {

inline constexpr auto kTensor = fbgemm::QuantizationGranularity::TENSOR;
inline constexpr auto kPerRow = fbgemm::QuantizationGranularity::OUT_CHANNEL;

// The arrays have just the entries that a call may read. Sums up to `typical` don't all saturate.
struct RowParameters {
  RowParameters(Random& random, int rows, int columns, bool by_row, float typical)
      : per_row(by_row),
        weight_zero_points(per_row ? rows : 1),
        row_sums(random.values<std::int32_t>(rows, -30, 30)),
        column_sums(random.values<std::int32_t>(columns, -99, 99)),
        bias(random.values<float>(rows, -9, 9)),
        scales(random.values<float>(per_row ? rows : 1, 10 / typical, 40 / typical)),
        params{.act_zero_point = random.pick({0, random.between(0, 255)}),
               .weight_zero_points = weight_zero_points.data(),
               .C_zero_point = random.between(0, 255),
               .C_scale = random.real(0.1F, 0.5F),
               .weight_row_offsets = row_sums.data(),
               .act_col_offsets = column_sums.data(),
               .bias = random.one_in(3) ? nullptr : bias.data(),
               .act_times_w_scale = scales.data()} {}

  int expected_byte(std::int64_t sum, int row, int column, bool relu) const {
    const int channel = per_row ? row : 0;
    const std::int64_t x = sum - std::int64_t{params.act_zero_point} * row_sums[row] -
                           std::int64_t{column_sums[column]} * weight_zero_points[channel];
    auto y = static_cast<float>(x);
    if (params.bias != nullptr) y += bias[row] / scales[channel];
    const double step = std::nearbyint(y * (scales[channel] / params.C_scale));
    const double lowest = relu ? std::clamp(params.C_zero_point, 0, 255) : 0;
    return static_cast<int>(std::clamp<double>(step + params.C_zero_point, lowest, 255));
  }

  bool per_row;
  GuardedBuffer<std::int32_t> weight_zero_points;
  GuardedBuffer<std::int32_t> row_sums;
  GuardedBuffer<std::int32_t> column_sums;
  GuardedBuffer<float> bias;
  GuardedBuffer<float> scales;
  fbgemm::trRequantizationParams_t params;
};

// The elements from a matrix's first to its last.
inline std::int64_t matrix_span(std::int64_t rows, std::int64_t columns, std::int64_t ld) {
  return rows == 0 || columns == 0 ? 0 : (rows - 1) * ld + columns;
}

// Keeps one value in `one_in`.
template <class T>
std::vector<T> thinned(Random& random, std::vector<T> values, int one_in) {
  for (T& value : values) {
    if (!random.one_in(one_in)) value = 0;
  }
  return values;
}

}  // namespace briskgemm::test
