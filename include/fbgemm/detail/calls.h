// The functions that FBGEMM's products and convolutions lower to. Each `run_` checks that the parts
// fit together, and then computes one thread id's share.
#pragma once

#include <cstdint>

#include "briskgemm/detail/activations.h"
#include "briskgemm/detail/int8_conv.h"
#include "briskgemm/detail/int8_weights.h"
#include "fbgemm/detail/stages.h"

namespace briskgemm::detail {

/// What a packer of A knows.
struct PackedA {
  Activations activations;
  UsedZeroPoint zero_point = {};
  /// Where a stage that isn't fused expects the row sums of its block; may be null.
  std::int32_t* row_offsets = nullptr;
  int most_block_rows = kDefaultBlockRows;
};

void run_int8_gemm(const PackedA& a, const Int8Weights& b, const LoweredStages& stages,
                   const fbgemm::BlockingFactors* blocking, int thread_id, int num_threads);

struct ConvCall {
  const char* where;       ///< The entry point, for messages.
  const ConvShape& shape;  ///< It has passed check_runnable(), and the weights fit it.
  const std::uint8_t* input;
  std::int32_t padding;  ///< What a tap outside the image reads.
  const ConvWeights& weights;
};

void run_int8_conv(const ConvCall& call, const LoweredStages& stages, int thread_id,
                   int num_threads);

/// For the depthwise entry points, whose weights may have been packed for another shape of kernel.
void run_depthwise(const ConvCall& call, const LoweredStages& stages, int thread_id,
                   int num_threads);
int depthwise_side(int taps);

/// Throws std::logic_error if more than the batch and image size differ from packing time.
void check_packed_for(const ConvWeights& weights, const ConvShape& shape);
/// Throws std::logic_error unless the weights are laid out as `shape` needs them, which is less.
void check_weights_fit(const ConvWeights& weights, const ConvShape& shape);

/// The padding's zero point, if any tap may read padding.
UsedZeroPoint padding_zero_point(const char* name, const ConvShape& shape, std::int32_t value);

int row_offset_count(const ConvShape& shape);

/// The kind of loop that `shape` runs on.
fbgemm::optimized_conv_t conv_path(const ConvShape& shape);

}  // namespace briskgemm::detail
