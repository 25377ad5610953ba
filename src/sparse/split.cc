#include "sparse/split.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <vector>

#include "kernel/dot.h"
#include "kernel/target.h"
#include "simd/float_environment.h"
#include "simd/transpose.h"

namespace briskgemm {
namespace {

using detail::Int8Layout;
using detail::Int8Shape;

// Zeroes the fewest weights of `sign` in one 16-bit lane that bring their sum within `budget`: the
// largest ones. Of each four weights from `first` on, the lane meets two.
void fit_lane(std::span<i8> burst, int first, int sign, int budget) {
  const int size = static_cast<int>(burst.size());
  while (true) {
    int sum = 0;
    int largest = 0;
    int largest_at = 0;
    for (int step = first; step < size; step += 4) {
      for (int k = step; k < std::min(step + 2, size); ++k) {
        const int magnitude = std::max(0, sign * burst[k]);
        sum += magnitude;
        largest_at = magnitude >= largest ? k : largest_at;
        largest = std::max(largest, magnitude);
      }
    }
    if (sum <= budget) return;
    burst[largest_at] = 0;
  }
}

// Leaves in `small` what stays dense of `column`.
void remove_outliers(std::span<const i8> column, const OutlierLimits& limits, int steps,
                     std::vector<i8>& small) {
  small.resize(column.size());
  std::transform(column.begin(), column.end(), small.begin(),
                 [most = limits.largest_dense_weight](i8 weight) {
                   return std::abs(weight) > most ? i8{0} : weight;
                 });
  if (steps == 0) return;
  const int budget = std::numeric_limits<i16>::max() / limits.largest_activation;
  const std::size_t length = 4 * static_cast<std::size_t>(steps);
  for (std::size_t k = 0; k < small.size(); k += length) {
    const std::span<i8> burst(&small[k], std::min(length, small.size() - k));
    for (const int first : {0, 2}) {
      for (const int sign : {1, -1}) fit_lane(burst, first, sign, budget);
    }
  }
}

// The weights with each column contiguous, and the groups side by side.
class Columns {
 public:
  Columns(const Int8Shape& shape, const i8* weights, Int8Layout layout)
      : count_(shape.groups * shape.columns), depth_(shape.depth), data_(weights), ld_(layout.ld) {
    if (layout.transposed && depth_ > 0) return;
    copy_.resize(count_ * depth_);
    if (!copy_.empty()) {
      for (i64 g = 0; g < shape.groups; ++g) {
        simd_ops<TransposeOps>().bytes(depth_, shape.columns, weights + g * depth_ * layout.ld,
                                       layout.ld, &copy_[g * shape.columns * depth_], depth_);
      }
    }
    data_ = copy_.data();
    ld_ = depth_;
  }

  i64 count() const { return count_; }
  i64 depth() const { return depth_; }
  std::span<const i8> operator[](i64 j) const {
    return {data_ + j * ld_, static_cast<std::size_t>(depth_)};
  }

 private:
  i64 count_;
  i64 depth_;
  const i8* data_;
  i64 ld_;
  std::vector<i8> copy_;
};

// Time per dense weight, measured with AVX2 on Zen 5 in units of the plain exact kernel's.
struct Burst {
  int steps;
  double cost;
};
constexpr Burst kBursts[] = {{0, 1.0}, {1, 0.83}, {2, 0.7}, {4, 0.57}, {8, 0.52}};
constexpr double kOutlierCost = 2;
// What any sparse stage costs, for each column and for each row of the weights.
constexpr double kCostPerColumn = 20;
constexpr double kCostPerRow = 4;

// Judges by evenly spaced columns with some 100,000 weights.
int fastest_burst(const Columns& columns, const OutlierLimits& limits) {
  const i64 weights = columns.count() * columns.depth();
  if (weights == 0) return 0;
  const DefaultFloatEnvironment environment;
  const i64 spacing = ceil_div(weights, 100'000);
  const auto sampled = static_cast<double>(ceil_div(columns.count(), spacing) * columns.depth());
  const double stage_cost = kCostPerColumn / columns.depth() + kCostPerRow / columns.count();
  Burst best{0, std::numeric_limits<double>::infinity()};
  std::vector<i8> small;
  for (auto [steps, cost] : kBursts) {
    if (steps > 1 && columns.depth() < 4 * least_steps_for_burst(steps)) break;
    i64 outliers = 0;
    for (i64 j = 0; j < columns.count(); j += spacing) {
      remove_outliers(columns[j], limits, steps, small);
      for (i64 k = 0; k < columns.depth(); ++k) outliers += small[k] != columns[j][k];
    }
    if (outliers > 0) cost += stage_cost + kOutlierCost * outliers / sampled;
    if (cost < best.cost) best = {steps, cost};
  }
  return best.steps;
}

}  // namespace

bool is_burst_length(int steps) {
  return std::any_of(std::begin(kBursts), std::end(kBursts),
                     [&](const Burst& burst) { return burst.steps == steps; });
}

int find_outliers(const Int8Shape& shape, const i8* weights, Int8Layout layout,
                  const OutlierLimits& limits, const VisitColumn& visit) {
  const Columns columns(shape, weights, layout);
  const int steps = limits.burst_steps ? *limits.burst_steps : fastest_burst(columns, limits);
  std::vector<i8> small;
  for (i64 j = 0; j < columns.count(); ++j) {
    remove_outliers(columns[j], limits, steps, small);
    visit(j, columns[j], small);
  }
  return steps;
}

}  // namespace briskgemm
