// The register budget: which tiles fit. The generator claims its registers from a pool, and a test
// generates every tile that these functions allow, so the two cannot disagree unnoticed.
#pragma once

#include "kernel/aarch64/isa.h"

namespace briskgemm::aarch64 {

// As in Backend.
int tile_columns(AccessKey access, i64 rows);
TileKey tallest_tile(AccessKey access, i64 rows, int columns);

// A tile of 16-bit floats may be too large for the registers. It then goes through the depth once
// for every so many of its vectors.
int pass_vectors(AccessKey access, int rows, int vectors);

}  // namespace briskgemm::aarch64
