// The stored layout of a pass is fixed for ever, but small groups often run faster in another. A
// second copy of such weights is made when they are packed or opened.
#pragma once

#include "engine/conv/layout.h"

namespace briskgemm {

// It may be `stored`. The layout decides where the shares of thread ids are cut, so like the stored
// one it depends on neither the CPU nor the image.
PassLayout fastest_layout(const ConvShape& shape, const PassLayout& stored);

// For each byte of each step of `layout`, where `stored` has the same weight, or -1.
std::vector<i32> places_in(const ConvShape& shape, const PassLayout& layout,
                           const PassLayout& stored);

}  // namespace briskgemm
