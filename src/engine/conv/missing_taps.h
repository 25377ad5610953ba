// A pass may leave out taps that would read only padding: those of the other phases of a transposed
// convolution, and those outside a border region. Their products are the same for every pixel, so
// they become part of each column's first value.
#pragma once

#include "engine/conv/conv.h"
#include "engine/conv/pass.h"
#include "engine/lower_epilogue.h"

namespace briskgemm {

// Whether those products can be other than 0.
bool misses_products(const Convolution& conv, const Pass& pass);

// `lowered`, for just `columns`, with starts that have those products added. It writes them to
// `starts`.
LoweredEpilogue with_missing_products(const Convolution& conv, const Pass& pass, Range columns,
                                      const LoweredEpilogue& lowered, u32* starts);

}  // namespace briskgemm
