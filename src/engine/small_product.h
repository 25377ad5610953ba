// The short way for a product that takes less time to compute than to plan. It is one block, so it
// needs no plan and no copy of A, and its launches are remembered.
#pragma once

#include "engine/plan.h"

namespace briskgemm {

inline constexpr int kMostSmallRows = 32;

inline bool is_small(const Product& product) {
  // Beyond 2^22 products, the 40 ns that a plan takes are under 1% on Zen 5.
  constexpr i64 kMostProducts = 1 << 22;
  const Weights& b = product.b;
  const BlockLimits& limits = product.limits;
  const i64 rows = product.a.rows;
  const bool is_plain = b.groups == 1 && b.order == Weights::Order::kPanels &&
                        product.to.stage == nullptr && product.gate == nullptr &&
                        product.alpha == 1;
  return is_plain && rows > 0 && rows <= std::min<i64>(kMostSmallRows, limits.rows) &&
         b.depth > 0 && b.depth <= std::min<i64>(b.slab_depth, limits.depth) && b.columns > 0 &&
         b.columns <= std::min<i64>(detail::kDefaultBlockColumns, limits.columns) &&
         rows * b.depth * b.columns <= kMostProducts && reads_in_place(product.a, b.depth);
}

// Computes all of a small product. Returns false, with nothing written, if the values of its
// weights or its epilogue call for a plan after all.
bool run_small_product(const Product& product);

}  // namespace briskgemm
