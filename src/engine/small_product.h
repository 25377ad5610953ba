// The short way for a product that takes less time to compute than to plan. It is one block, so it
// needs no plan and no copy of A, and its launches are remembered.
#pragma once

#include <span>
#include <vector>

#include "engine/lower_epilogue.h"
#include "engine/plan.h"

namespace briskgemm {

inline constexpr int kMostSmallRows = 32;
// Up to so many products, looking at the activations takes longer than a faster dot would save.
inline constexpr i64 kMostProductsForAnyDot = 1 << 13;

// The rows of a convolution, where A is an image that has its padding, and a margin on both sides.
struct Patches {
  i64 image_bytes;
  const i64* rows;
  std::span<const Tap> taps;
  i64 run_depth;
};

// Computes all of a product, if it is small. Else it returns false, with nothing written. Without
// `patches`, A is a matrix.
bool run_small_product(const Product& product, const Patches* patches);

// The same for one thread id's share of a matrix product.
bool run_small_share(const Product& product, const Share& share);

// The launches of a layer's smallest calls, for the target that is selected when it is made.
class KeptProduct {
 public:
  static constexpr int kMostRows = 16;

  KeptProduct() = default;  // It takes no call.
  // `to` has a lowered epilogue. If A is a matrix, each of its rows is one run, and they lie
  // without gaps.
  KeptProduct(Activations::Kind kind, const Weights& b, const Destination& to, i64 run_depth);

  // As run_small_product(), for a product of those weights and that epilogue.
  bool run(const Product& product, const Patches* patches) const;

 private:
  Activations::Kind kind_ = Activations::Kind::kUint8;
  Target target_ = Target::kPortable;
  i64 a_rows_[kMostRows] = {};
  i64 c_rows_[kMostRows] = {};
  std::vector<Tiling> tilings_;  // For 1 row, 2 rows and so on.
};

// Tries both.
inline bool run_short_way(const Product& product, const Patches* patches = nullptr) {
  const KeptProduct* const kept = product.to.kept;
  return (kept != nullptr && kept->run(product, patches)) || run_small_product(product, patches);
}

}  // namespace briskgemm
