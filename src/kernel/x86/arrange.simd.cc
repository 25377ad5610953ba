#include "kernel/x86/arrange.h"

#include "simd/shuffle.h"

namespace briskgemm::x86 {
namespace {

void widen_panels(const u8* panels, i64 steps, u8* to, i32* crossings) {
  constexpr int kVectors = kPanelColumns / kLanes;
  Vector<u32> sums[kVectors];
  for (int v = 0; v < kVectors; ++v) sums[v] = load<Vector<u32>>(crossings + v * kLanes);
  for (i64 step = 0; step < steps; ++step) {
    const u8* in = panels + step * kPanelStepBytes;
    u8* out = to + 2 * step * kPanelStepBytes;
    for (int v = 0; v < kVectors; ++v) {
      const BytePairs weights = signed_pairs(in + v * kVectorBytes);
      store(out + v * kVectorBytes, weights.even);
      store(out + kPanelStepBytes + v * kVectorBytes, weights.odd);
      sums[v] += as<Vector<u32>>(add_pair_products(weights.even, weights.odd));
    }
  }
  for (int v = 0; v < kVectors; ++v) store(crossings + v * kLanes, sums[v]);
}

// This build's vectors are as wide as those of the kernel that will read the result.
void transpose_panels(const u8* panels, i64 panel_bytes, u8* to) {
  for (i64 step = 0; step < panel_bytes; step += kPanelStepBytes) {
    const auto at = [&](int vector) {
      const int column = vector * kLanes;
      return step + column / kPanelColumns * panel_bytes + column % kPanelColumns * kStepDepth;
    };
    const auto in = [&](int vector) { return load<Ints>(panels + at(vector)); };
    const Ints low01 = unpack<u32, 0>(in(0), in(1));
    const Ints high01 = unpack<u32, 1>(in(0), in(1));
    const Ints low23 = unpack<u32, 0>(in(2), in(3));
    const Ints high23 = unpack<u32, 1>(in(2), in(3));
    store(to + at(0), unpack<u64, 0>(low01, low23));
    store(to + at(1), unpack<u64, 1>(low01, low23));
    store(to + at(2), unpack<u64, 0>(high01, high23));
    store(to + at(3), unpack<u64, 1>(high01, high23));
  }
}

}  // namespace

const ArrangeOps ArrangeOps::BRISKGEMM_SIMD = {widen_panels, transpose_panels};

}  // namespace briskgemm::x86
