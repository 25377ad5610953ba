// The register budget: which tiles fit. The generator claims its registers from a pool, and a test
// generates every tile that these functions allow, so the two cannot disagree unnoticed.
#pragma once

#include "kernel/x86/isa.h"

namespace briskgemm::x86 {

// As in Backend.
int tile_columns(AccessKey access, i64 rows);
TileKey tallest_tile(AccessKey access, i64 rows, int columns);

}  // namespace briskgemm::x86
