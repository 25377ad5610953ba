// An opened image, with all that a call needs and that doesn't depend on its input.
#pragma once

#include <memory>
#include <vector>

#include "briskgemm/detail/activations.h"
#include "briskgemm/detail/int8_conv.h"
#include "engine/small_product.h"
#include "engine/weights.h"
#include "layers/epilogue.h"
#include "layers/image.h"

namespace briskgemm::detail {

struct Layer {
  Layer(const char* where, Image opened);

  Image image;

  // Of a Linear.
  std::vector<i32> column_excess;
  Weights weights;
  Activations::Kind input_kind;

  // Of a Conv.
  ConvShape shape;
  std::shared_ptr<const ConvWeights> conv;

  LayerEpilogue epilogue;
  KeptProduct kept;
};

// Throws std::invalid_argument if the image's arrays describe no layer that can be computed.
SharedLayer open_layer(const char* where, Image image);

}  // namespace briskgemm::detail
