#pragma once

#include <cstdint>
#include <vector>

#include "briskgemm/span.h"

namespace briskgemm {

/// Finds each of the saved layers that follow one another in `bytes`, for load() or view(). It
/// reads only their sizes, and throws std::invalid_argument unless they fill `bytes` exactly.
std::vector<Span<const std::uint8_t>> split_saved_layers(Span<const std::uint8_t> bytes);
void split_saved_layers(std::vector<std::uint8_t>&& temporary) = delete;

}  // namespace briskgemm
