// Maps code without any page ever being both writable and executable.
#pragma once

#include <span>

#include "base/numbers.h"

namespace briskgemm {

// Returns null if the host refuses executable memory; throws std::bad_alloc if it has none left.
// The pages are private, so a forked child and its parent cannot touch each other's code.
void* map_code(std::span<const u8> code);

void unmap_code(void* pages, std::size_t bytes);

}  // namespace briskgemm
