// Packed convolution weights.
#pragma once

#include <cstdint>
#include <memory>

#include "briskgemm/detail/conv_shape.h"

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

/// For the depthwise entry points, whose weights are packed knowing only their count of taps.
std::shared_ptr<const ConvWeights> pack_depthwise(int channels, int taps, const std::int8_t* from);

}  // namespace briskgemm::detail
