#pragma once

#include <vector>

#include "briskgemm/detail/buffer.h"
#include "briskgemm/detail/int8_conv.h"
#include "engine/conv/layout.h"
#include "pack/int8_weights.h"

namespace briskgemm {

// What Backend::arrange() made of all columns, for kernels with this target, dot and reading.
struct ArrangedWeights {
  AccessKey access;     // Its reading slides only if there are such kernels.
  detail::Buffer data;  // Null if there was nothing to make.
};

struct PassWeights {
  PassLayout layout;
  Int8Weights matrix;  // With own lanes, all groups side by side as one.
  // Transposed only: for each output channel, the int32 sum of the weights of all other passes,
  // which meet nothing but padding here. May be unaligned.
  const u8* missing_sums;

  // The rest is not stored, but made when the weights are packed or opened.
  //
  // For each tap and output channel, the sum of its weights, which lets a tap that would read
  // padding be left out. It may be empty.
  std::vector<i32> tap_sums;
  ArrangedWeights arranged;
  // For each column of each panel, the least sum that any input gives. It is empty unless
  // Winograd's algorithm is exact with these weights.
  std::vector<i32> least_sums;
  std::vector<i32> column_excess;  // Only for a single tap and group.
  // The same weights in fastest_layout(), if that is another. Calls then use these.
  std::shared_ptr<const PassWeights> faster = nullptr;
  detail::Buffer storage = nullptr;  // Of such a copy's matrix.

  const PassWeights& fastest() const { return faster ? *faster : *this; }
};

struct detail::ConvWeights {
  ConvShape shape;
  std::vector<PassWeights> passes;  // As pass_layouts() lists them.
  Buffer storage;
};

}  // namespace briskgemm
