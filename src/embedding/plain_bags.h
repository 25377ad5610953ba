// Rewrites bags that the row loop doesn't take as bags that it does: indices become the numbers of
// their rows, those to skip are dropped, and each of the rest gets its own weight. That also spares
// the loop a branch on each index that no CPU can predict.
#pragma once

#include "embedding/bags.h"

namespace briskgemm {

// Whether the row loop takes `bags` as they are.
bool are_plain(const Bags& bags);

// Calls sum_plain() for one group of rewritten bags after another. Returns as sum_bags() does.
bool sum_as_plain_bags(const Bags& bags, bool (*sum_plain)(const Bags& group));

}  // namespace briskgemm
