// Splits int8 weights into a dense part small enough for int16 accumulation, and sparse outliers.
// That speeds up CPUs without VNNI, and never changes a result. See docs/outliers.md.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "fbgemm/ConvUtils.h"
#include "fbgemm/FbgemmI8Spmdm.h"
#include "fbgemm/Utils.h"

namespace briskgemm {

struct OutlierOptions {
  /// The largest activation that you expect, from 1 to 255. Smaller ones leave room for larger
  /// weights. A block of activations that exceeds it takes a slower kernel, and is still exact.
  int largest_activation = 255;

  /// How many steps of four weights the dense part must survive in 16 bits: 1, 2, 4 or 8, or 0 for
  /// no such demand. Longer bursts are faster, but need more outliers. Unset, the split takes
  /// whichever it expects to be fastest, which may mean no outliers at all.
  std::optional<int> burst_steps = std::nullopt;

  /// Weights larger than this in magnitude, from 0 to 128, become outliers in any case.
  int largest_dense_weight = 128;
};

/// `dense` plus `outliers` is the original matrix.
struct SplitWeights {
  /// Laid out like the original, so pack it with the same arguments. Outliers leave zeros behind.
  std::vector<std::int8_t> dense;

  /// For DoSpmdmOnInpBuffer, or for DoSConvOnInpBuffer if a convolution's weights were split.
  fbgemm::CompressedSparseColumn outliers;

  /// Each column's sum over both parts. These, less depth x the weights' zero point, are the
  /// requantizer's `col_offsets`; the sums of `dense` alone would be wrong.
  std::vector<std::int32_t> column_sums;

  /// What `dense` was fitted to.
  int burst_steps;
};

/// Moves out the fewest weights that meet `options`. The other arguments are PackBMatrix's: `rows`
/// counts all groups, `columns` one. A group may be 32,768 rows deep.
SplitWeights split_outliers(fbgemm::matrix_op_t trans, int rows, int columns,
                            const std::int8_t* weights, int ld, int groups = 1,
                            const OutlierOptions& options = {});

/// The same for a convolution's weights, laid out G, OC/G, R, S, IC/G. To PackBMatrix, that is a
/// transposed matrix of R x S x IC rows and OC/G columns, with ld = R x S x IC/G.
SplitWeights split_outliers(const fbgemm::conv_param_t<2>& conv, const std::int8_t* weights,
                            const OutlierOptions& options = {});

}  // namespace briskgemm
