#include "quant/convert.h"

#include "simd/half_lanes.h"

namespace briskgemm {
namespace {

// Passes NaN through.
Floats clipped(Floats value, bool clip) {
  const float limit = clip ? 65504 : __builtin_inff();
  return lesser(splat(limit), greater(splat(-limit), value));
}

void float_to_half(const float* from, u16* to, i64 count, bool clip) {
  if (!clip) return map(from, to, count, [](Floats value) { return to_halves(value); });
  map(from, to, count, [](Floats value) { return to_halves(clipped(value, true)); });
}

void half_to_float(const u16* from, float* to, i64 count) {
  map(from, to, count, [](Halves value) { return from_halves(value); });
}

void round_to_half(const float* from, float* to, i64 count, bool clip, bool flush_subnormals) {
  const i32 least_kept = flush_subnormals ? as<i32>(0x1p-14F) : 0;
  map(from, to, count, [=](Floats value) {
    const auto bits = as<Ints>(from_halves(to_halves(clipped(value, clip))));
    return (bits & INT32_MAX) < least_kept ? Ints{} : bits;
  });
}

void float_to_bfloat16(const float* from, u16* to, i64 count) {
  map(from, to, count, [](Floats value) { return to_bfloat16s(value, false); });
}

void bfloat16_to_float(const u16* from, float* to, i64 count) {
  map(from, to, count, [](Halves value) { return as<Vector<u32>>(widen<u16>(value)) << 16; });
}

}  // namespace

const ConvertOps ConvertOps::BRISKGEMM_SIMD = {float_to_half, half_to_float, round_to_half,
                                               float_to_bfloat16, bfloat16_to_float};

}  // namespace briskgemm
