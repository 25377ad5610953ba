// A long row is first seen as 4, 8 or 16 segments, whose values are mixed place by place. That
// gives each of the spans below about the same share of the row's energy.
//
// Then a row is rotated in spans of 256, 128 and 64 values, largest first. If values are left, one
// more span of 64 ends where the row does, and overlaps the others. A row of under 64 has spans
// of 32.
//
// Within a span, each value gets a fixed random sign, and then all go through a Hadamard matrix,
// which gives every output the same share of every input. That takes only sums and differences of
// whole vectors: see the span as lines of 16 lanes. Butterflies between the lines spread a value
// over its lane in all of them. Then each line's lanes are permuted in a way of its own, so that
// the same butterflies spread it over the other lanes too.
#include "quant/rotation.h"

#include "simd/butterfly.h"
#include "simd/prefetch.h"
#include "simd/shuffle.h"

namespace briskgemm {
namespace {

constexpr int kLineLanes = 16;
constexpr int kLaneBits = 4;
constexpr int kLineVectors = kLineLanes / kLanes;

// The signs, times the factor that keeps a row's length over `rounds` of butterflies.
template <int kLineBits>
struct Factors {
  static constexpr int kCount = kLineLanes << kLineBits;

  explicit constexpr Factors(int rounds) {
    constexpr float kRootOfHalf = 0.70710678F;
    const float size = (rounds % 2 == 0 ? 1 : kRootOfHalf) / static_cast<float>(1 << rounds / 2);
    u64 state = rounds;
    for (float& factor : at) {
      state = state * 6364136223846793005U + 1442695040888963407U;
      factor = state >> 63 != 0 ? -size : size;
    }
  }

  alignas(64) float at[kCount] = {};
};

template <int kLineBits>
class Span {
 public:
  static constexpr int kLines = 1 << kLineBits;
  static constexpr int kCount = kLines * kLineLanes;

  [[gnu::noinline]] static void rotate(const float* from, float* to) {
    Span span;
    span.each([&](Floats& v, int at) { v = load<Floats>(from + at) * factors(at); });
    span.template mix_lines<kLineBits>();
    span.template mix_lanes<0>();
    span.each([&](Floats& v, int at) { store(to + at, v); });
  }

  // Each step is its own inverse, but for a factor.
  [[gnu::noinline]] static void rotate_back(const float* from, float* to) {
    Span span;
    span.each([&](Floats& v, int at) { v = load<Floats>(from + at); });
    span.template unmix_lanes<0>();
    span.template mix_lines<kLineBits>();
    span.each([&](Floats& v, int at) { store(to + at, v * factors(at)); });
  }

 private:
  static Floats factors(int at) {
    static constexpr Factors<kLineBits> kFactors(kLaneBits + kLineBits);
    return load<Floats>(kFactors.at + at);
  }

  template <class Visit>
  [[gnu::always_inline]] void each(Visit visit) {
#pragma GCC unroll 64
    for (int i = 0; i < kLines * kLineVectors; ++i) {
      const int line = i % kLines;
      const int part = i / kLines;
      visit(values_[line][part], line * kLineLanes + part * kLanes);
    }
  }

  // Butterflies between the lines whose numbers differ in one of the lowest kBits bits.
  template <int kBits>
  [[gnu::always_inline]] void mix_lines() {
#pragma GCC unroll 4
    for (int part = 0; part < kLineVectors; ++part) {
#pragma GCC unroll 4
      for (int bit = 0; bit < kBits; ++bit) {
#pragma GCC unroll 16
        for (int line = 0; line < kLines; ++line) {
          const int other = line ^ 1 << bit;
          if (line < other) butterfly_(values_[line][part], values_[other][part]);
        }
      }
    }
  }

  // Lane i of the line takes the value of lane i ^ kFlip.
  template <int kFlip>
  [[gnu::always_inline]] static void flip_lanes(Floats (&line)[kLineVectors]) {
    Floats flipped[kLineVectors];
#pragma GCC unroll 4
    for (int part = 0; part < kLineVectors; ++part) {
      const Floats source = line[part ^ kFlip / kLanes];
      flipped[part] = shuffle(source, source, [](int lane) { return lane ^ kFlip % kLanes; });
    }
#pragma GCC unroll 4
    for (int part = 0; part < kLineVectors; ++part) line[part] = flipped[part];
  }

  // Flips kBits bits of the lane numbers, from kFirstBit on, by the low bits of the line's number.
  template <int kFirstBit, int kBits, int kLine = 0>
  [[gnu::always_inline]] void skew() {
    flip_lanes<(kLine % (1 << kBits)) << kFirstBit>(values_[kLine]);
    if constexpr (kLine + 1 < kLines) skew<kFirstBit, kBits, kLine + 1>();
  }

  // One round covers as many bits of a lane's number as a line's number has.
  static constexpr int round_bits(int first_bit) {
    return kLaneBits - first_bit < kLineBits ? kLaneBits - first_bit : kLineBits;
  }

  template <int kFirstBit>
  [[gnu::always_inline]] void mix_lanes() {
    if constexpr (kFirstBit < kLaneBits) {
      skew<kFirstBit, round_bits(kFirstBit)>();
      mix_lines<round_bits(kFirstBit)>();
      mix_lanes<kFirstBit + kLineBits>();
    }
  }

  template <int kFirstBit>
  [[gnu::always_inline]] void unmix_lanes() {
    if constexpr (kFirstBit < kLaneBits) {
      unmix_lanes<kFirstBit + kLineBits>();
      mix_lines<round_bits(kFirstBit)>();
      skew<kFirstBit, round_bits(kFirstBit)>();
    }
  }

  Butterfly butterfly_;
  Floats values_[kLines][kLineVectors];
};

using Span32 = Span<1>;
using Span64 = Span<2>;
using Span128 = Span<3>;
using Span256 = Span<4>;

// Mixes 2^kBits segments of whole lines, and leaves the few values behind them. Returns where they
// end. Each segment reads the signs from another place, or a constant row would pile up in one.
template <int kBits, bool kBack>
[[gnu::noinline]] i64 mix_segments(const float* from, float* to, i64 count, i64 to_next_row) {
  constexpr int kSegments = 1 << kBits;
  static constexpr Factors<4> kSigns(kBits);
  const i64 length = count / (kSegments * kLineLanes) * kLineLanes;
  Butterfly butterfly;
  for (i64 at = 0; at < length; at += kLanes) {
    const auto factors = [&](int segment) {
      return load<Floats>(kSigns.at + (at + segment * kLineLanes) % kSigns.kCount);
    };
    Floats values[kSegments];
#pragma GCC unroll 16
    for (int segment = 0; segment < kSegments; ++segment) {
      values[segment] = load<Floats>(from + segment * length + at);
      if (!kBack) values[segment] *= factors(segment);
      // The hardware can't follow so many short streams, so the next row is asked for in order.
      prefetch_line(reinterpret_cast<u64>(from) +
                    (to_next_row + at * kSegments + segment * kLanes) * 4);
    }
#pragma GCC unroll 4
    for (int bit = 0; bit < kBits; ++bit) {
#pragma GCC unroll 16
      for (int segment = 0; segment < kSegments; ++segment) {
        const int other = segment ^ 1 << bit;
        if (segment < other) butterfly(values[segment], values[other]);
      }
    }
#pragma GCC unroll 16
    for (int segment = 0; segment < kSegments; ++segment) {
      if (kBack) values[segment] *= factors(segment);
      store(to + segment * length + at, values[segment]);
    }
  }
  return kSegments * length;
}

// With as many segments as leave each a whole span.
template <bool kBack>
i64 mix_long_row(const float* from, float* to, i64 count, i64 to_next_row) {
  if (count >= 16 * Span256::kCount) return mix_segments<4, kBack>(from, to, count, to_next_row);
  if (count >= 8 * Span256::kCount) return mix_segments<3, kBack>(from, to, count, to_next_row);
  if (count >= 4 * Span256::kCount) return mix_segments<2, kBack>(from, to, count, to_next_row);
  return 0;
}

void copy_rest(const float* from, float* to, i64 done, i64 count) {
  for (; done < count; done += kLanes) {
    const i64 bytes = lesser<i64>(kLanes, count - done) * 4;
    store_first(to + done, load_first<Floats>(from + done, bytes), bytes);
  }
}

// Calls visit(a Span type, its offset) for the spans that don't overlap.
template <class Visit>
[[gnu::always_inline]] inline void each_whole_span(i64 count, Visit visit) {
  i64 done = 0;
  const auto take = [&]<class Kind>(std::type_identity<Kind> kind) {
    for (; done + Kind::kCount <= count; done += Kind::kCount) visit(kind, done);
  };
  take(std::type_identity<Span256>());
  take(std::type_identity<Span128>());
  take(std::type_identity<Span64>());
  if (count < Span64::kCount) take(std::type_identity<Span32>());
}

template <class Visit>
[[gnu::always_inline]] inline void visit_last_span(i64 count, Visit visit) {
  if (count < Span64::kCount) return visit(std::type_identity<Span32>(), count - Span32::kCount);
  if (count % Span64::kCount != 0) visit(std::type_identity<Span64>(), count - Span64::kCount);
}

// Each step takes all rows in turn. It reads what the last step has stored in other pieces, which
// would stall if it followed at once.
void rotate_all_rows(const RotationOps::Rows& shared_rows) {
  const RotationOps::Rows rows = shared_rows;
  const i64 count = rows.count;
  for (i64 row = 0; row < rows.rows; ++row) {
    const float* from = rows.from + row * rows.from_stride;
    float* const to = rows.to + row * rows.to_stride;
    if (const i64 mixed = mix_long_row<false>(from, to, count, rows.from_stride); mixed > 0) {
      copy_rest(from, to, mixed, count);
      from = to;
    }
    // First the values that no whole span covers, in whole vectors where there are enough.
    if (count < Span64::kCount) {
      copy_rest(from, to, 0, count);
    } else if (count % Span64::kCount != 0) {
      for (i64 at = count - Span64::kCount; at < count; at += kLanes)
        store(to + at, load<Floats>(from + at));
    }
    if (count <= kMostUnrotated) continue;
    each_whole_span(count, [&]<class Kind>(std::type_identity<Kind>, i64 at) {
      Kind::rotate(from + at, to + at);
    });
  }
  if (count <= kMostUnrotated) return;
  visit_last_span(count, [&]<class Kind>(std::type_identity<Kind>, i64 at) {
    for (i64 row = 0; row < rows.rows; ++row) {
      float* const span = rows.to + row * rows.to_stride + at;
      Kind::rotate(span, span);
    }
  });
}

void rotate_row(const float* from, float* to, i64 count) {
  rotate_all_rows(
      {.from = from, .from_stride = 0, .to = to, .to_stride = 0, .rows = 1, .count = count});
}

void rotate_row_back(float* values, i64 count) {
  if (count <= kMostUnrotated) return;
  const auto rotate_back = [&]<class Kind>(std::type_identity<Kind>, i64 at) {
    Kind::rotate_back(values + at, values + at);
  };
  visit_last_span(count, rotate_back);
  each_whole_span(count, rotate_back);
  mix_long_row<true>(values, values, count, 0);
}

}  // namespace

const RotationOps RotationOps::BRISKGEMM_SIMD = {rotate_row, rotate_all_rows, rotate_row_back};

}  // namespace briskgemm
