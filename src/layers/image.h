// A layer keeps its weights as an image: the very bytes that save() gives. So a new layer and a
// loaded one are opened by the same code. docs/saved-layers.md gives the format.
#pragma once

#include "briskgemm/detail/buffer.h"
#include "briskgemm/detail/float_weights.h"
#include "briskgemm/detail/int8_weights.h"
#include "layers/spec.h"
#include "pack/block_weights.h"

namespace briskgemm::detail {

// Version 2 only gives meaning to bytes that are zero in version 1, so one reader serves both.
inline constexpr u64 kNewestLayerVersion = 2;

// An image starts with a preamble, then the spec. save() fills those in.
inline constexpr i64 kHeaderBytes = 192;

// Where the sections of an image start. Each but the weights has an entry for each output channel.
struct ImageLayout {
  // The offset of a section that this layer lacks.
  static constexpr i64 kAbsent = 0;

  explicit ImageLayout(const LayerSpec& spec);

  i64 bias = kAbsent;
  i64 scales = kAbsent;
  i64 weight_sums = kAbsent;  // Of value - zero point.
  i64 zero_points = kAbsent;
  i64 weights;
  i64 end;
};

// The section at `offset`, or null if it is absent.
template <class T, class Byte>
T* section(Byte* image, i64 offset) {
  return offset == ImageLayout::kAbsent ? nullptr : reinterpret_cast<T*>(image + offset);
}

struct Image {
  LayerSpec spec;  // It has passed check().
  u64 version;
  const u8* bytes;  // As many as its ImageLayout says.
  Buffer storage;   // Null if the bytes are borrowed.
};

// Uninitialized.
Buffer allocate_image(const LayerSpec& spec);

// The weights of a Linear in each WeightLayout.
Int8Shape int8_shape(const LayerSpec& spec);
FloatWeights float_weights(const LayerSpec& spec, const void* data);
BlockWeightsShape block_shape(const LayerSpec& spec);

}  // namespace briskgemm::detail
