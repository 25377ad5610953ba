#include "pack/spread.h"

#include "kernel/dot.h"
#include "simd/permute.h"

namespace briskgemm {
namespace {

using Dwords = Vector<u32>;

// One vector of lanes for each pixel. Their steps start in the first `vectors` vectors from
// from.data on, `offsets` bytes in.
template <bool kAligned>
[[gnu::always_inline]] inline void spread_vector(PixelBytes from, Ints offsets, int vectors, u8* to,
                                                 i64 to_pitch) {
  const Ints order = offsets / kStepDepth % kLanes;
  const Ints source_vectors = offsets / kVectorBytes;
  const auto shifts = as<Dwords>(offsets % kStepDepth * 8);
  const auto gather = [&](const u8* in) {
    Ints lanes = permute(load<Ints>(in), order);
    for (int v = 1; v < vectors; ++v) {
      lanes = source_vectors == v ? permute(load<Ints>(in + v * kVectorBytes), order) : lanes;
    }
    return as<Dwords>(lanes);
  };
#pragma GCC unroll 2
  for (i64 pixel = 0; pixel < from.count; ++pixel, from.data += from.pitch, to += to_pitch) {
    if constexpr (kAligned) {
      store(to, gather(from.data));
    } else {
      // The two overlap in a byte, so that neither shift reaches 32 bits.
      store(to, gather(from.data) >> shifts | gather(from.data + kStepDepth - 1) << (24 - shifts));
    }
  }
}

// The usual counts of vectors get loops of their own.
template <bool kAligned>
void spread_from(const PixelBytes& from, Ints offsets, int vectors, u8* to, i64 to_pitch) {
  if (vectors == 1) return spread_vector<kAligned>(from, offsets, 1, to, to_pitch);
  if (vectors == 2) return spread_vector<kAligned>(from, offsets, 2, to, to_pitch);
  if (vectors == 3) return spread_vector<kAligned>(from, offsets, 3, to, to_pitch);
  if (vectors == 4) return spread_vector<kAligned>(from, offsets, 4, to, to_pitch);
  spread_vector<kAligned>(from, offsets, vectors, to, to_pitch);
}

void spread_steps(const PixelBytes& pixels, const i32* sources, i64 count, u8* to) {
  const i64 to_pitch = count * kStepDepth;
  if constexpr (!kHasPermute) {
    const PixelBytes from = pixels;  // A copy, which stores of bytes can't alias.
    for (i64 pixel = 0; pixel < from.count; ++pixel, to += to_pitch) {
      for (i64 lane = 0; lane < count; ++lane) {
        store(to + lane * kStepDepth, load<u32>(from.data + pixel * from.pitch + sources[lane]));
      }
    }
    return;
  }
  for (i64 lane = 0; lane < count; lane += kLanes, to += kVectorBytes) {
    const i32 last = sources[lane + kLanes - 1];
    const int vectors = (last - sources[lane]) / kVectorBytes + 1;
    // Starting on a whole vector avoids split loads, unless it takes one more of them.
    const i32 whole = sources[lane] & -kVectorBytes;
    const bool fits = last - whole < vectors * kVectorBytes && sources[lane] % kStepDepth == 0;
    const i32 first = fits ? whole : sources[lane];
    const Ints offsets = load<Ints>(sources + lane) - first;
    const PixelBytes from{pixels.data + first, pixels.count, pixels.pitch};
    if (any_lane(offsets % kStepDepth)) {
      spread_from<false>(from, offsets, vectors, to, to_pitch);
    } else {
      spread_from<true>(from, offsets, vectors, to, to_pitch);
    }
  }
}

}  // namespace

const SpreadOps SpreadOps::BRISKGEMM_SIMD = {spread_steps};

}  // namespace briskgemm
