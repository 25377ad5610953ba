#include "engine/conv/winograd/proof.h"

#include "engine/conv/winograd/transforms.h"
#include "kernel/target.h"

namespace briskgemm {
namespace {

bool has_winograd_filter(const ConvShape& shape) {
  const auto is_dense = [](const ConvAxis& axis, int kernel) {
    return axis.kernel == kernel && axis.stride == 1 && axis.dilation == 1;
  };
  const auto& [time, height, width] = shape.axes;
  return is_dense(time, 1) && is_dense(height, kFilterSide) && is_dense(width, kFilterSide) &&
         !shape.transposed && !has_own_lanes(shape) && shape.in_channels > 0;
}

}  // namespace

// A column's sum is least where each negative weight meets 255 and each other one 0, and greatest
// the other way round. Its low bits identify it if they can count from the one to the other.
std::vector<i32> prove_winograd(const ConvShape& shape, const Int8Weights& matrix) {
  if (!has_winograd_filter(shape)) return {};
  const i64 panels = matrix.shape.groups * group_panels(matrix.shape);
  std::vector<i32> least_sums(panels * kPanelColumns);
  for (i64 panel = 0; panel < panels; ++panel) {
    i32 negative[kPanelColumns];
    i32 positive[kPanelColumns];
    simd_ops<WinogradOps>().sum_by_sign(panel_at(matrix, panel), panel_bytes(matrix.shape),
                                        negative, positive);
    for (int j = 0; j < kPanelColumns; ++j) {
      if (255 * (i64{positive[j]} - negative[j]) >= i64{1} << kKeptBits) return {};
      least_sums[panel * kPanelColumns + j] = 255 * negative[j];
    }
  }
  return least_sums;
}

}  // namespace briskgemm
