#pragma once

#include "base/partition.h"
#include "engine/conv/pass.h"

namespace briskgemm {

// Whether the sliding kernels, which read the image in place, cover this pass: depthwise, or groups
// of 4, 8 or 16 channels in and out.
bool can_slide(const detail::Int8Conv& conv, const Pass& pass, KernelKey key);

// Computes `pixels` x `columns` of such a pass. `key` and `args` hold the dot and the epilogue, and
// point to the first column's weights and constants. Returns false if the host has no generated
// code; the caller must then do it all another way.
bool slide(const detail::Int8Conv& conv, const Pass& pass, Range pixels, Range columns,
           KernelKey key, KernelArgs args);

}  // namespace briskgemm
