// Checks and reads the weights that a caller passes.
#pragma once

#include <vector>

#include "layers/spec.h"

namespace briskgemm::detail {

// Refuses arrays that don't suit the options. Real weights and GGUF's scales are checked as they
// are read.
void check_source(const char* where, const LayerSpec& spec, const LayerSource& source);

// An entry of an array of QuantizedWeights, which may have one for all channels, or none.
template <class T>
T of_channel(Span<const T> array, i64 channel) {
  if (array.empty()) return 0;
  return array[array.size() == 1 ? 0 : channel];
}

// Of count >= 1 values. It is not finite unless they all are.
float largest_magnitude(const float* values, i64 count);

// Reads FP32, FP16 or BF16 weights as floats, a few output channels at a time.
class RealRows {
 public:
  RealRows(const char* where, const LayerSpec& spec, const LayerSource& source)
      : where_(where), depth_(spec.depth()), source_(source) {}

  struct Rows {
    const float* weights;  // Valid until the next call.
    float largest;         // In magnitude.
  };

  // Throws if a weight is not finite.
  Rows read(i64 first_row, i64 rows);

 private:
  const float* as_floats(i64 first, i64 count);

  const char* where_;
  i64 depth_;
  const LayerSource& source_;
  std::vector<float> widened_;
};

}  // namespace briskgemm::detail
