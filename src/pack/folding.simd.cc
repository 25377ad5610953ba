#include "pack/folding.h"

#include "simd/byte_sums.h"
#include "simd/shuffle.h"

namespace briskgemm {
namespace {

using SignedBytes = Vector<i8>;

// `centered` holds activations less 128. Returns the distances of those below 128, and else zeros.
[[gnu::always_inline]] inline Vector<u8> fold_vector(SignedBytes centered, u8* to) {
  const auto flips = as<Vector<u8>>(centered < 0);
  const Vector<u8> distances = (as<Vector<u8>>(centered) ^ flips) - flips;
  store(to, unpack<u32, 0, kLanes>(distances, flips));
  store(to + kVectorBytes, unpack<u32, 1, kLanes>(distances, flips));
  return distances & flips;
}

void fold_byte_rows(const u8* a, const i64* rows, i64 count, i64 width, u8* to, i64 to_pitch,
                    i32* excess) {
  // The last vector of whole steps overlaps the one before. A partial step is padded with 128.
  const int tail = static_cast<int>(width % kStepDepth);
  const i64 last = width - tail - kVectorBytes;
  const Vector<u8> new_in_last = ~first_bytes(round_up(last, kVectorBytes) - last);
  for (i64 i = 0; i < count; ++i, to += to_pitch) {
    const u8* const in = a + rows[i];
    const auto fold_at = [&](i64 k) {
      return fold_vector(load<SignedBytes>(in + k) ^ -128, to + 2 * k);
    };
    Ints below{};
    for (i64 k = 0; k < last; k += kVectorBytes) below += byte_sums(fold_at(k));
    below += byte_sums(fold_at(last) & new_in_last);
    if (tail != 0) {
      const u32 step = (load<u32>(in + width - kStepDepth) ^ 0x80808080) >> 8 * (kStepDepth - tail);
      below += byte_sums(fold_vector(as<SignedBytes>(Vector<u32>{step}), to + 2 * (width - tail)));
    }
    excess[i] = -reduce(below, [](auto x, auto y) { return x + y; });
  }
}

void excess_of_panel(const u8* panel, i64 steps, i32* excess) {
  for (int column = 0; column < kPanelColumns; column += kLanes) {
    Ints sums{};
    for (i64 step = 0; step < steps; ++step) {
      const BytePairs weights = signed_pairs(panel + step * kPanelStepBytes + column * kStepDepth);
      sums += add_pair_products(weights.even + weights.odd, splat<i16>(1));
    }
    store(excess + column, sums * -128);
  }
}

}  // namespace

const FoldingOps FoldingOps::BRISKGEMM_SIMD = {fold_byte_rows, excess_of_panel};

}  // namespace briskgemm
