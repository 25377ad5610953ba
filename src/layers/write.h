// Writes a caller's weights into a zeroed image, with a function for each WeightLayout. The source
// has passed check_source(). A Linear is written a panel at a time, so it never exists twice.
#pragma once

#include "layers/image.h"

namespace briskgemm::detail {

struct WriteJob {
  const char* where;
  const LayerSpec& spec;
  const LayerSource& source;
  const ImageLayout& layout;
  u8* image;
};

void write_int8_weights(const WriteJob& job);
void write_float_weights(const WriteJob& job);

// Returns false if the scales that it chooses for real weights need LayerSpec::float_scales.
bool write_block_weights(const WriteJob& job);

}  // namespace briskgemm::detail
