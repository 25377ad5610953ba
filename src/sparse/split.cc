#include <algorithm>
#include <cstdlib>
#include <limits>
#include <numeric>
#include <span>

#include "base/check.h"
#include "briskgemm/outliers.h"
#include "sparse/checks.h"

namespace briskgemm {
namespace {

using detail::Int8Layout;
using detail::Int8Shape;

constexpr const char* kWhere = "split_outliers";

// Zeroes the fewest weights of `sign` in one 16-bit lane that bring their sum within `budget`: the
// largest ones. Of each four weights from `first` on, the lane meets two.
void fit_lane(std::span<i8> burst, int first, int sign, int budget) {
  const int size = static_cast<int>(burst.size());
  for (;;) {
    int sum = 0;
    int largest = 0;  // With its position in the low byte.
    for (int k = first; k < size; k += k % 2 == 0 ? 1 : 3) {
      const int magnitude = std::max(0, sign * burst[k]);
      sum += magnitude;
      largest = std::max(largest, magnitude << 8 | k);
    }
    if (sum <= budget) return;
    burst[largest & 0xff] = 0;
  }
}

// Leaves in `small` what stays dense of `column`.
void remove_outliers(std::span<const i8> column, const OutlierOptions& options, int steps,
                     std::vector<i8>& small) {
  small.resize(column.size());
  std::transform(column.begin(), column.end(), small.begin(),
                 [most = options.largest_dense_weight](i8 weight) {
                   return std::abs(weight) > most ? i8{0} : weight;
                 });
  if (steps == 0) return;
  const int budget = std::numeric_limits<i16>::max() / options.largest_activation;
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
    for (i64 g = 0; g < shape.groups && !copy_.empty(); ++g) {
      fbgemm::transpose_simd(
          depth_, shape.columns, reinterpret_cast<const u8*>(weights + g * depth_ * layout.ld),
          layout.ld, reinterpret_cast<u8*>(&copy_[g * shape.columns * depth_]), depth_);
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
int fastest_burst(const Columns& columns, const OutlierOptions& options) {
  const i64 weights = columns.count() * columns.depth();
  if (weights == 0) return 0;
  const i64 spacing = ceil_div(weights, 100'000);
  const auto sampled = static_cast<double>(ceil_div(columns.count(), spacing) * columns.depth());
  const double stage_cost = kCostPerColumn / columns.depth() + kCostPerRow / columns.count();
  Burst best{0, std::numeric_limits<double>::infinity()};
  std::vector<i8> small;
  for (auto [steps, cost] : kBursts) {
    // The engine wants four bursts in a row before it uses them.
    if (steps > 1 && columns.depth() < 4 * 4 * steps) break;
    i64 outliers = 0;
    for (i64 j = 0; j < columns.count(); j += spacing) {
      remove_outliers(columns[j], options, steps, small);
      for (i64 k = 0; k < columns.depth(); ++k) outliers += small[k] != columns[j][k];
    }
    if (outliers > 0) cost += stage_cost + kOutlierCost * outliers / sampled;
    if (cost < best.cost) best = {steps, cost};
  }
  return best.steps;
}

void check_options(const OutlierOptions& options) {
  check_between(kWhere, "largest_activation", options.largest_activation, 1, 255);
  check_between(kWhere, "largest_dense_weight", options.largest_dense_weight, 0, 128);
  const int steps = options.burst_steps.value_or(0);
  if (std::none_of(std::begin(kBursts), std::end(kBursts),
                   [&](const Burst& burst) { return burst.steps == steps; })) {
    fail(kWhere, ": burst_steps is ", steps, ", but must be 0, 1, 2, 4 or 8");
  }
}

// place(outliers, group, k) records where an outlier stood.
template <class Place>
SplitWeights split(const Int8Shape& shape, const i8* weights, Int8Layout layout,
                   const OutlierOptions& options, const Place& place) {
  constexpr i64 kIntMax = std::numeric_limits<int>::max();
  check_options(options);
  const i64 all_columns = i64{shape.groups} * shape.columns;
  check_between(kWhere, "groups x columns", all_columns, 0, kIntMax);
  const i64 lines = layout.transposed ? all_columns : i64{shape.groups} * shape.depth;
  const i64 length = layout.transposed ? shape.depth : shape.columns;
  check_at_least(kWhere, "ld", layout.ld, length);
  const bool empty = lines == 0 || length == 0;
  if (!empty) check_not_null(kWhere, "weights", weights);

  const Columns columns(shape, weights, layout);
  SplitWeights result{std::vector<i8>(empty ? 0 : (lines - 1) * layout.ld + length),
                      {shape.depth, static_cast<int>(all_columns)},
                      std::vector<i32>(all_columns),
                      options.burst_steps ? *options.burst_steps : fastest_burst(columns, options)};
  for (i64 line = 0; line < lines && !empty; ++line) {
    std::copy_n(weights + line * layout.ld, length, &result.dense[line * layout.ld]);
  }
  std::vector<i8> small;
  std::vector<i8>& values = result.outliers.Values();
  for (i64 j = 0; j < all_columns; ++j) {
    const std::span<const i8> column = columns[j];
    const int group = static_cast<int>(j / shape.columns);
    result.column_sums[j] = std::accumulate(column.begin(), column.end(), 0);
    remove_outliers(column, options, result.burst_steps, small);
    for (int k = 0; k < shape.depth; ++k) {
      if (small[k] == column[k]) continue;
      values.push_back(column[k]);
      place(result.outliers, group, k);
      const i64 row = i64{group} * shape.depth + k;
      result.dense[layout.transposed ? j * layout.ld + k : row * layout.ld + j % shape.columns] = 0;
    }
    check_between(kWhere, "the outlier count", std::ssize(values), 0, kIntMax);
    result.outliers.ColPtr()[j + 1] = static_cast<i32>(values.size());
  }
  return result;
}

}  // namespace

SplitWeights split_outliers(fbgemm::matrix_op_t trans, int rows, int columns, const i8* weights,
                            int ld, int groups, const OutlierOptions& options) {
  check_at_least(kWhere, "rows", rows, 0);
  check_at_least(kWhere, "columns", columns, 0);
  check_at_least(kWhere, "groups", groups, 1);
  if (rows % groups != 0) fail(kWhere, ": groups = ", groups, " must divide rows = ", rows);
  check_between(kWhere, "rows / groups", rows / groups, 0, kMaxSparseRows);
  return split({rows / groups, columns, groups}, weights,
               {trans == fbgemm::matrix_op_t::Transpose, ld}, options,
               [](fbgemm::CompressedSparseColumn& outliers, int /*group*/, int k) {
                 outliers.RowIdx().push_back(static_cast<i16>(k));
               });
}

SplitWeights split_outliers(const fbgemm::conv_param_t<2>& conv, const i8* weights,
                            const OutlierOptions& options) {
  const detail::ConvShape shape = conv.shape();
  shape.check(kWhere);
  check_sparse_conv(kWhere, shape);
  check_between(kWhere, "the weight count of an output channel", shape.depth(), 0,
                detail::kMaxDepth);
  const int inputs = conv.IC / conv.G;
  return split({shape.depth(), conv.OC / conv.G, conv.G}, weights, {true, shape.depth()}, options,
               [&](fbgemm::CompressedSparseColumn& outliers, int group, int k) {
                 outliers.KHs().push_back(static_cast<i16>(k / inputs / conv.K[1]));
                 outliers.KWs().push_back(static_cast<i16>(k / inputs % conv.K[1]));
                 outliers.ICs().push_back(static_cast<i16>(group * inputs + k % inputs));
               });
}

}  // namespace briskgemm
