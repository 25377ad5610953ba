// Checks the arguments of split_outliers, and gathers the outliers in FBGEMM's sparse matrix.
#include <algorithm>
#include <numeric>

#include "base/check.h"
#include "briskgemm/outliers.h"
#include "fbgemm/sparse_checks.h"
#include "sparse/split.h"

namespace briskgemm {
namespace {

using detail::Int8Layout;
using detail::Int8Shape;

constexpr const char* kSplitOutliers = "split_outliers";

void check_options(const OutlierOptions& options) {
  check_between(kSplitOutliers, "largest_activation", options.largest_activation, 1, 255);
  check_between(kSplitOutliers, "largest_dense_weight", options.largest_dense_weight, 0, 128);
  const int steps = options.burst_steps.value_or(0);
  if (!is_burst_length(steps)) {
    fail(kSplitOutliers, ": burst_steps is ", steps, ", but must be 0, 1, 2, 4 or 8");
  }
}

// place(outliers, group, k) records where an outlier stood.
template <class Place>
SplitWeights split(const Int8Shape& shape, const i8* weights, Int8Layout layout,
                   const OutlierOptions& options, const Place& place) {
  check_options(options);
  const i64 all_columns = i64{shape.groups} * shape.columns;
  check_between(kSplitOutliers, "groups x columns", all_columns, 0, kIntMax);
  const i64 lines = layout.transposed ? all_columns : i64{shape.groups} * shape.depth;
  const i64 length = layout.transposed ? shape.depth : shape.columns;
  check_at_least(kSplitOutliers, "ld", layout.ld, length);
  const bool empty = lines == 0 || length == 0;
  if (!empty) check_not_null(kSplitOutliers, "weights", weights);

  SplitWeights result{.dense = std::vector<i8>(empty ? 0 : (lines - 1) * layout.ld + length),
                      .outliers = {shape.depth, static_cast<int>(all_columns)},
                      .column_sums = std::vector<i32>(all_columns),
                      .burst_steps = 0};
  if (!empty) {
    for (i64 line = 0; line < lines; ++line) {
      std::copy_n(weights + line * layout.ld, length, &result.dense[line * layout.ld]);
    }
  }
  std::vector<i8>& values = result.outliers.Values();
  const auto move_outliers = [&](i64 j, std::span<const i8> whole, std::span<const i8> dense) {
    const int group = static_cast<int>(j / shape.columns);
    result.column_sums[j] = std::accumulate(whole.begin(), whole.end(), 0);
    for (int k = 0; k < shape.depth; ++k) {
      if (dense[k] == whole[k]) continue;
      values.push_back(whole[k]);
      place(result.outliers, group, k);
      const i64 row = i64{group} * shape.depth + k;
      result.dense[layout.transposed ? j * layout.ld + k : row * layout.ld + j % shape.columns] = 0;
    }
    check_between(kSplitOutliers, "the outlier count", std::ssize(values), 0, kIntMax);
    result.outliers.ColPtr()[j + 1] = static_cast<i32>(values.size());
  };
  const OutlierLimits limits{.largest_activation = options.largest_activation,
                             .burst_steps = options.burst_steps,
                             .largest_dense_weight = options.largest_dense_weight};
  result.burst_steps = find_outliers(shape, weights, layout, limits, move_outliers);
  return result;
}

}  // namespace

SplitWeights split_outliers(fbgemm::matrix_op_t trans, int rows, int columns, const i8* weights,
                            int ld, int groups, const OutlierOptions& options) {
  check_at_least(kSplitOutliers, "rows", rows, 0);
  check_at_least(kSplitOutliers, "columns", columns, 0);
  check_at_least(kSplitOutliers, "groups", groups, 1);
  if (rows % groups != 0) fail(kSplitOutliers, ": groups = ", groups, " must divide rows = ", rows);
  check_between(kSplitOutliers, "rows / groups", rows / groups, 0, kMaxSparseRows);
  return split({rows / groups, columns, groups}, weights,
               {trans == fbgemm::matrix_op_t::Transpose, ld}, options,
               [](fbgemm::CompressedSparseColumn& outliers, int /*group*/, int k) {
                 outliers.RowIdx().push_back(static_cast<i16>(k));
               });
}

SplitWeights split_outliers(const fbgemm::conv_param_t<2>& conv, const i8* weights,
                            const OutlierOptions& options) {
  const detail::ConvShape shape = conv.shape();
  shape.check(kSplitOutliers);
  check_sparse_conv(kSplitOutliers, shape);
  check_between(kSplitOutliers, "the weight count of an output channel", shape.depth(), 0,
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
