// The plain structs that an int8 GEMM lowers to.
#pragma once

#include <cstdint>

#include "briskgemm/detail/conv_shape.h"
#include "briskgemm/detail/epilogue.h"
#include "briskgemm/detail/int8_weights.h"
#include "fbgemm/Utils.h"

namespace briskgemm::detail {

/// The largest cache block. BlockingFactors can only make it smaller.
inline constexpr int kDefaultBlockRows = 512;
inline constexpr int kDefaultBlockDepth = 8192;
inline constexpr int kDefaultBlockColumns = 4096;

/// Where the left operand comes from. The kernels always see unsigned bytes.
struct Activations {
  enum class Kind : std::uint8_t {
    kUint8,
    /// Read as value + 128, so add 128 to the epilogue's a_zero_point.
    kInt8,
    /// Quantized with `scale` and `zero_point`.
    kFloat,
    /// Each row is quantized with a scale and a zero point of its own, which take the place of the
    /// epilogue's. Needs float output, OUT_CHANNEL scales, column_offsets and no b_zero_points.
    kFloatPerRow,
    /// The patches of an image, padded with `zero_point`.
    kPatches,
  };

  Kind kind = Kind::kUint8;
  bool transposed = false;
  const void* data = nullptr;
  int rows = 0;
  int columns = 0;  ///< Over all groups.
  std::int64_t ld = 0;
  int groups = 1;
  float scale = 1;
  std::int32_t zero_point = 0;
  const ConvShape* conv = nullptr;

  /// Where a stage that isn't fused expects the row sums of its block; may be null.
  std::int32_t* row_sums = nullptr;
  int most_block_rows = kDefaultBlockRows;
};

struct Int8Gemm {
  const Activations* a;
  const Int8Weights* b;
  Destination to;
  /// If set, the epilogue takes row_sum[i] from entry i % most_block_rows instead of adding up A.
  const std::int32_t* given_row_sums = nullptr;
  const fbgemm::BlockingFactors* blocking = nullptr;
};

/// Checks that the parts fit together, then computes one thread id's share.
void run_int8_gemm(const Int8Gemm& gemm, int thread_id, int num_threads);

}  // namespace briskgemm::detail
