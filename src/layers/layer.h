// A layer keeps its weights as an image: the very bytes that save() gives. So a new layer and a
// loaded one are opened by the same code. docs/layers.md gives the format.
#pragma once

#include <memory>
#include <vector>

#include "base/numbers.h"
#include "base/preamble.h"
#include "briskgemm/detail/buffer.h"
#include "briskgemm/detail/epilogue.h"
#include "briskgemm/detail/float_weights.h"
#include "briskgemm/detail/int8_conv.h"
#include "briskgemm/detail/int8_weights.h"
#include "layers/spec.h"

namespace briskgemm::detail {

// An image starts with a preamble, then the spec.
inline constexpr i64 kHeaderBytes = 192;

// Where the parts of an image start. Float weights have no scales and no sums.
struct ImageLayout {
  explicit ImageLayout(const LayerSpec& spec);

  i64 bias = kHeaderBytes;
  i64 scales;
  i64 weight_sums;
  i64 weights;
  i64 end;
};

Int8Shape int8_shape(const LayerSpec& spec);
FloatWeights float_weights(const LayerSpec& spec, const void* data);

struct Layer {
  // `spec` is checked, and `image` has its layout's size. `storage` is null if the image is
  // borrowed.
  Layer(const char* where, const LayerSpec& checked_spec, const u8* bytes, Buffer owned);

  LayerSpec spec;
  ConvShape shape;
  const u8* image;
  Buffer storage;

  // One of the three is in use.
  Int8Weights int8{};
  FloatWeights floats{};
  std::shared_ptr<const ConvWeights> conv;

  // Lacks only the residual's address. For byte output it points into the two vectors.
  Epilogue epilogue;
  std::vector<float> multipliers;
  std::vector<float> bias_in_sum_units;
};

}  // namespace briskgemm::detail
