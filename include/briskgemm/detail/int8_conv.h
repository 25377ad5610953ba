// The plain structs that a convolution lowers to.
#pragma once

#include <cstdint>
#include <memory>

#include "briskgemm/detail/conv_shape.h"
#include "briskgemm/detail/epilogue.h"
#include "fbgemm/Utils.h"

namespace briskgemm::detail {

/// Packed weights for any batch and image size; the layout is the same on every CPU.
struct ConvWeights;

/// Plain weights are G, OC/G, (T,) R, S, IC/G. The batch and image size in `shape` play no part.
std::int64_t packed_conv_bytes(const ConvShape& shape);

/// Packs into packed_conv_bytes(shape) bytes at `to`, or into storage of its own if `to` is null.
std::shared_ptr<const ConvWeights> pack_conv_weights(const ConvShape& shape,
                                                     const std::int8_t* from, void* to = nullptr);

/// Views what pack_conv_weights() wrote, or throws std::invalid_argument.
std::shared_ptr<const ConvWeights> adopt_conv_weights(const ConvShape& shape, const void* packed,
                                                      std::int64_t bytes);

void unpack_conv_weights(const ConvWeights& weights, std::int8_t* to);

/// The same pair for weights that are G, (T,) R, S, IC/G, OC/G.
std::shared_ptr<const ConvWeights> pack_channels_last(const ConvShape& shape,
                                                      const std::int8_t* from);
void unpack_channels_last(const ConvWeights& weights, std::int8_t* to);

/// Whether `weights` are laid out as `shape` needs them.
bool conv_weights_fit(const ConvWeights& weights, const ConvShape& shape);

/// Throws std::logic_error if more than the batch and image size differ from packing time.
void check_packed_for(const ConvWeights& weights, const ConvShape& shape);

int row_offset_count(const ConvShape& shape);

/// The kind of loop that `shape` runs on.
fbgemm::optimized_conv_t conv_path(const ConvShape& shape);

struct Int8Conv {
  ConvShape shape;
  const void* input;
  /// A signed input is read as value + 128, so add 128 to `padding` and to a_zero_point.
  bool signed_input;
  std::int32_t padding;  ///< What a tap outside the image reads.
  const ConvWeights* weights;
  /// A row for each output pixel. Row sums are those of the pixel's patch, padding included.
  Destination to;
  const char* where = "fbgemmConv";  ///< The entry point, for messages.
};

/// Checks that the parts fit together, then computes one thread id's share.
void run_int8_conv(const Int8Conv& conv, int thread_id, int num_threads);

/// For the depthwise entry points, whose weights are packed knowing only their count of taps.
std::shared_ptr<const ConvWeights> pack_depthwise(int channels, int taps, const std::int8_t* from);
int depthwise_side(int taps);
void run_depthwise(Int8Conv conv, int thread_id, int num_threads);

}  // namespace briskgemm::detail
