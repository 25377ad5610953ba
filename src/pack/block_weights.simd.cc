// Each lane works on the block of one column, so the width of a vector changes no result.
#include "pack/block_weights.h"

#include <cfloat>

#include "quant/grid.h"
#include "simd/half_lanes.h"

namespace briskgemm {
namespace {

// A scale is chosen by trying a few, each of which maps the block's extreme weight to minus one of
// these numbers. The first is GGUF's, and no scale with a greater squared error is taken.
constexpr float kReaches4[] = {8, 7.125F, 7.375F, 7.625F, 7.875F, 8.25F, 8.5F, 8.75F};
constexpr float kReaches8[] = {127, 128, 127.5F, 126.5F, 126, 125.5F, 125, 124.5F};

// A later scale must win by more than the rounding of the errors.
constexpr float kLeastGain = 0.999F;

// The scales for which FP16 will do. A subnormal FP16 at the lower end still has five bits, and at
// the upper end every scale that is tried stays finite.
constexpr float kLeastHalfScale = 0x1p-20F;
constexpr float kMostHalfScale = 0x1p15F;

Floats magnitude(Floats value) { return as<Floats>(as<Ints>(value) & 0x7fffffff); }

// The search for the scales of kLanes blocks.
class ScaleSearch {
 public:
  // `extreme` is each block's weight of greatest magnitude, and is not 0.
  ScaleSearch(BlockFormat format, const Floats* weights, Floats extreme)
      : float_scales_(format.float_scales),
        favours_large_(format.bits() == 4),
        least_(splat(static_cast<float>(-format.code_offset()))),
        extreme_(extreme) {
    // In these units no square overflows or underflows.
    for (int k = 0; k < kChunkDepth; ++k) shares_[k] = weights[k] / extreme;
    for (const Floats share : shares_) mean_size_ += magnitude(share) * (1.0F / kChunkDepth);
  }

  void try_reach(float reach) { try_scale(extreme_ / -reach); }

  // The least-squares scale for the values that `reach` gives.
  void try_fitted(Floats reach) {
    Floats products{};
    Floats squares{};
    for (const Floats share : shares_) {
      const Floats value = nearest_value(share * -reach);
      products += importance(share) * share * value;
      squares += importance(share) * value * value;
    }
    try_scale(extreme_ * (products / squares));
  }

  Floats best_reach() const { return -extreme_ / best_scale_; }
  Floats best_scale() const { return best_scale_; }

  Floats nearest_value(Floats steps) const {
    return (lesser(greater(steps, least_), -1 - least_) + kRounder<float>)-kRounder<float>;
  }

 private:
  // With four bits, plain least squares would shrink a block's large weights, which matter most.
  Floats importance(Floats share) const {
    return favours_large_ ? mean_size_ + magnitude(share) : splat(1.0F);
  }

  Floats storable(Floats scale) const {
    if (!float_scales_) return from_halves(to_halves(scale));
    return scale == 0 ? splat(FLT_TRUE_MIN) : scale;
  }

  void try_scale(Floats exact) {
    const Floats scale = storable(exact);
    const Floats steps_per_share = extreme_ / scale;
    Floats plain_error{};
    Floats error{};
    for (const Floats share : shares_) {
      const Floats steps = share * steps_per_share;
      const Floats miss = steps - nearest_value(steps);
      plain_error += miss * miss;
      error += importance(share) * (miss * miss);
    }
    plain_error /= steps_per_share * steps_per_share;
    error /= steps_per_share * steps_per_share;
    const Ints wins =
        (error < least_error_ * kLeastGain) & (plain_error < first_error_ * kLeastGain);
    first_error_ = first_error_ == FLT_MAX ? plain_error : first_error_;
    best_scale_ = wins ? scale : best_scale_;
    least_error_ = wins ? error : least_error_;
  }

  bool float_scales_;
  bool favours_large_;
  Floats least_;
  Floats extreme_;
  Floats shares_[kChunkDepth];
  Floats mean_size_{};
  Floats best_scale_{};
  Floats least_error_ = splat(FLT_MAX);
  Floats first_error_ = splat(FLT_MAX);
};

// For kLanes columns.
bool quantize_lanes(BlockFormat format, const float* from, float* scales, i8* values) {
  Floats weights[kChunkDepth];
  Floats extreme{};
  for (i64 k = 0; k < kChunkDepth; ++k) {
    weights[k] = load<Floats>(from + k * kBlockPanelColumns);
    extreme = magnitude(weights[k]) > magnitude(extreme) ? weights[k] : extreme;
  }
  const Ints all_zero = extreme == 0;
  extreme = all_zero ? splat(1.0F) : extreme;

  const auto& reaches = format.bits() == 4 ? kReaches4 : kReaches8;
  if (!format.float_scales) {
    const Floats scale = magnitude(extreme) / reaches[0];
    const Ints unfit = (scale < kLeastHalfScale) | (scale > kMostHalfScale);
    if (reduce(unfit, [](auto a, auto b) { return a | b; }) != 0) return false;
  }

  ScaleSearch search(format, weights, extreme);
  search.try_reach(reaches[0]);
  for (const float reach : reaches) {
    if (format.bits() == 4) {
      search.try_fitted(splat(reach));
    } else if (reach != reaches[0]) {
      search.try_reach(reach);
    }
  }
  search.try_fitted(search.best_reach());
  const Floats scale = search.best_scale();
  store(scales, all_zero ? Floats{} : scale);

  for (i64 step = 0; step < kChunkSteps; ++step) {
    Vector<u32> four{};
    for (int i = 0; i < kStepDepth; ++i) {
      const Ints value = to_ints(search.nearest_value(weights[step * kStepDepth + i] / scale));
      four |= as<Vector<u32>>(value & 0xff) << (8 * i);
    }
    store(values + step * kCodeRowBytes, four);
  }
  return true;
}

bool quantize_chunk(BlockFormat format, const float* weights, float* scales, i8* values) {
  for (i64 j = 0; j < kBlockPanelColumns; j += kLanes) {
    if (!quantize_lanes(format, weights + j, scales + j, values + j * kStepDepth)) return false;
  }
  return true;
}

void encode_chunk(BlockFormat format, const i8* values, u8* chunk) {
  const auto offset = static_cast<u8>(format.code_offset());
  const auto codes = [&](i64 step, i64 byte) {
    return as<Vector<u32>>(load<Vector<u8>>(values + step * kCodeRowBytes + byte) + offset);
  };
  const i64 rows = format.chunk_bytes() / kCodeRowBytes;
  for (i64 row = 0; row < rows; ++row) {
    for (i64 byte = 0; byte < kCodeRowBytes; byte += kVectorBytes) {
      u8* to = chunk + row * kCodeRowBytes + byte;
      if (format.bits() == 8) {
        store(to, codes(row, byte));
      } else {
        store(to, codes(2 * row, byte) | codes(2 * row + 1, byte) << 4);
      }
    }
  }
}

}  // namespace

const BlockWeightOps BlockWeightOps::BRISKGEMM_SIMD = {.quantize = quantize_chunk,
                                                       .encode = encode_chunk};

}  // namespace briskgemm
