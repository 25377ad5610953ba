// Works out what turns a layer's sums into its outputs.
#pragma once

#include <vector>

#include "briskgemm/detail/epilogue.h"
#include "engine/lower_epilogue.h"
#include "layers/image.h"

namespace briskgemm::detail {

class LayerEpilogue {
 public:
  // Checks the image's arrays, and keeps pointers into its bytes.
  LayerEpilogue(const char* where, const Image& image, SumKind sums);

  const Epilogue& plain() const { return plain_; }
  const LoweredEpilogue& lowered() const { return kept_.lowered(); }

 private:
  // Of byte output: the multipliers, then the biases in units of the sum.
  std::vector<float> requantization_;
  Epilogue plain_;
  KeptEpilogue kept_;
};

}  // namespace briskgemm::detail
