// The kernels' epilogue on int32 sums that are already in memory. It is exact for any sums, terms
// and scales, so it also finishes the columns that need care.
#pragma once

#include <optional>

#include "base/numbers.h"
#include "briskgemm/detail/epilogue.h"

namespace briskgemm {

// Writes the results for `sums` to their place in `to.c`, and does not call `to.stage`.
//
// Without `wrapped_depth` the sums are raw, and the weights' zero points need `sums.row_sums`. With
// it, they are sums of so many products from which that term has been subtracted, modulo 2^32.
void apply_epilogue(const detail::Destination& to, const detail::FinishedBlock& sums,
                    std::optional<i64> wrapped_depth = std::nullopt);

}  // namespace briskgemm
