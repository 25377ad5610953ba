// The engine's way in for convolutions.
#pragma once

#include "briskgemm/detail/epilogue.h"
#include "briskgemm/detail/int8_conv.h"

namespace briskgemm {

struct Convolution {
  // It has passed check_runnable(), and the weights fit it.
  const detail::ConvShape& shape;
  const void* input;
  // A signed input is read as value + 128, so add 128 to `padding` and to a_zero_point.
  bool signed_input;
  std::uint8_t padding;  // What a tap outside the image reads.
  const detail::ConvWeights& weights;
  // It has a row for each output pixel. A row's sum is that of the pixel's patch, with its padding.
  const detail::Destination& to;

  // The same as `padding`, as a byte of the input.
  std::uint8_t padding_in_image() const { return padding ^ (signed_input ? 0x80 : 0); }
};

// Whether the convolution is a plain matrix product.
bool is_pointwise(const detail::ConvShape& shape);

// Computes one thread id's share. It checks only what run_product() does.
void run_convolution(const Convolution& conv, int thread_id, int num_threads);

}  // namespace briskgemm
