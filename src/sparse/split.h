// Finds the weights that keep a matrix from accumulating in 16 bits. See docs/outliers.md.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "base/numbers.h"
#include "briskgemm/detail/int8_weights.h"

namespace briskgemm {

// OutlierOptions that have passed their checks.
struct OutlierLimits {
  int largest_activation;
  std::optional<int> burst_steps;
  int largest_dense_weight;
};

// Whether weights can be fitted to bursts of this many steps. 0 stands for no bursts.
bool is_burst_length(int steps);

// `column` is counted over all groups. `dense` is `whole` with zeros in place of the outliers.
using VisitColumn =
    std::function<void(i64 column, std::span<const i8> whole, std::span<const i8> dense)>;

// Visits the columns in order, and returns the steps of the burst that they were fitted to.
int find_outliers(const detail::Int8Shape& shape, const i8* weights, detail::Int8Layout layout,
                  const OutlierLimits& limits, const VisitColumn& visit);

}  // namespace briskgemm
