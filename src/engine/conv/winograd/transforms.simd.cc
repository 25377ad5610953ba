// The points are 0, 1, -1, infinity, 2 and -2. The usual transform of the filter has the fractions
// 1/4, -1/6, -1/6, 1, 1/24 and 1/24 before its rows. Here 24 times each of them multiplies the sums
// instead, so all is in integers, and the two axes together give 576 times each output.
#include "engine/conv/winograd/transforms.h"

#include "simd/byte_sums.h"
#include "simd/opaque.h"
#include "simd/shuffle.h"
#include "simd/words.h"

namespace briskgemm {
namespace {

using Words = Vector<i16>;
using Sums = Vector<u32>;  // Unsigned, because they wrap.

constexpr int kWordLanes = kVectorBytes / 2;

template <class V, int kCount>
struct Several {
  V at[kCount];

  const V& operator[](int index) const { return at[index]; }
};

// {make(0), make(1), ...}, unrolled, so that the values can stay in registers.
template <int kCount, class Make>
[[gnu::always_inline]] inline auto several(Make make) {
  Several<decltype(make(0)), kCount> values;
#pragma GCC unroll 6
  for (int i = 0; i < kCount; ++i) values.at[i] = make(i);
  return values;
}

// No result is more than 10 times the largest input, so both axes leave bytes within 25,500.
[[gnu::always_inline]] inline Several<Words, kPatchSide> input_points(
    const Several<Words, kPatchSide>& d) {
  const Words even_at_one = d[4] - d[2] * 4;
  const Words odd_at_one = d[3] - d[1] * 4;
  const Words even_at_two = d[4] - d[2];
  const Words odd_at_two = (d[3] - d[1]) * 2;
  return {{(d[0] - d[2]) * 4 + even_at_two, even_at_one + odd_at_one, even_at_one - odd_at_one,
           d[5] - d[3] - odd_at_two * 2, even_at_two + odd_at_two, even_at_two - odd_at_two}};
}

// No result is more than 7 times the largest weight, so both axes leave them within 6,272.
[[gnu::always_inline]] inline Several<Words, kPatchSide> filter_points(
    const Several<Words, kFilterSide>& g) {
  const Words even_at_one = g[0] + g[2];
  const Words even_at_two = g[0] + g[2] * 4;
  const Words odd_at_two = g[1] * 2;
  return {{g[0], even_at_one + g[1], even_at_one - g[1], g[2], even_at_two + odd_at_two,
           even_at_two - odd_at_two}};
}

// outputs_of() leaves these factors out, since the last multiplication can apply them for nothing.
constexpr u32 kOutputFactors[kTileSide] = {1, 2, 4, 4};

[[gnu::always_inline]] inline Several<Sums, kTileSide> outputs_of(
    const Several<Sums, kPatchSide>& m, Sums six) {
  const Sums even_at_one = m[1] + m[2];
  const Sums odd_at_one = m[1] - m[2];
  const Sums even_at_two = m[4] + m[5];
  const Sums odd_at_two = m[4] - m[5];
  return {{m[0] * six - even_at_one * 4 + even_at_two, odd_at_two - odd_at_one * 2,
           even_at_two - even_at_one, odd_at_two * 2 - odd_at_one + m[3] * six}};
}

// Which of a side's four results is its output `index`.
constexpr int result_of(i64 index, bool is_short) {
  return static_cast<int>(is_short ? index * (kTileSide - 1) : index);
}

// Transforms the vector of channels that starts at `channel`.
[[gnu::noinline]] void transform_channels(const Patch& patch, i64 channel, u8* to,
                                          i64 point_bytes) {
  const u8 flip = patch.flip;
  const auto lines = several<kPatchSide>([&] [[gnu::always_inline]] (int y) {
    return input_points(several<kPatchSide>([&] [[gnu::always_inline]] (int x) {
      const Words words = to_words(load<HalfBytes>(patch.pixels[y][x] + channel) ^ flip);
      return shuffle(words, words, [](int i) { return i / 4 * 4 + i % 2 * 2 + i / 2 % 2; });
    }));
  });
#pragma GCC unroll 6
  for (int x = 0; x < kPatchSide; ++x) {
    const auto points = input_points(several<kPatchSide>([&](int y) { return lines[y][x]; }));
#pragma GCC unroll 6
    for (int y = 0; y < kPatchSide; ++y) store(to + (y * kPatchSide + x) * point_bytes, points[y]);
  }
}

void transform_patch(const Patch& patch, const InputPoints& to) {
  u8* block = to.data;
  for (i64 first = 0; first < patch.channels; first += to.block_channels) {
    const i64 count = lesser(to.block_channels, patch.channels - first);
    for (i64 done = 0; done < count; done += kWordLanes) {
      transform_channels(patch, first + done, block + done * 2, to.point_bytes);
    }
    block += kPoints * to.point_bytes;
  }
}

// The weights of `count` channels, at most a step, from `depth` on, which may lie within a step.
[[gnu::always_inline]] inline BytePairs weights_across_steps(const u8* row, i64 depth, i64 count) {
  const Sums first = load<Sums>(row + depth / kStepDepth * kPanelStepBytes);
  const Sums last = load<Sums>(row + (depth + count - 1) / kStepDepth * kPanelStepBytes);
  const int shift = static_cast<int>(depth % kStepDepth) * 8;
  const Sums bytes = (first >> shift | last << 1 << (31 - shift)) & ~0U >> (32 - 8 * count);
  return signed_pairs(reinterpret_cast<const u8*>(&bytes));
}

// A stored step becomes two: its even weights, and its odd ones.
template <int kRow, bool kWholeSteps>
void transform_filter_row(const Filters& given, u8* to) {
  const Filters filters = given;  // Stores can't change a copy.
  const i64 row_bytes = filters.panel_bytes / kFilterSide;
  const i64 tap_bytes = filters.tap_depth * kPanelColumns;
  const i64 panel_bytes = filter_panel_bytes(filters.steps);
  const i64 point_bytes = filters.panels * panel_bytes;
  for (i64 panel = 0; panel < filters.panels; ++panel) {
    for (i64 step = 0; step < filters.steps; ++step) {
#pragma GCC unroll 1
      for (int part = 0; part < kPanelStepBytes; part += kVectorBytes) {
        const u8* const from = filters.data + panel * filters.panel_bytes + part;
        const i64 stored = filters.first_step + step;
        const auto columns = several<kFilterSide>([&] [[gnu::always_inline]] (int x) {
          const auto taps = several<kFilterSide>([&] [[gnu::always_inline]] (int y) {
            const u8* const row = from + y * row_bytes;
            if (kWholeSteps) return signed_pairs(row + x * tap_bytes + stored * kPanelStepBytes);
            const i64 channel = stored * kStepDepth;
            const i64 count = lesser<i64>(kStepDepth, filters.tap_depth - channel);
            return weights_across_steps(row, x * filters.tap_depth + channel, count);
          });
          return BytePairs{filter_points({{taps[0].even, taps[1].even, taps[2].even}})[kRow],
                           filter_points({{taps[0].odd, taps[1].odd, taps[2].odd}})[kRow]};
        });
        const auto even = filter_points({{columns[0].even, columns[1].even, columns[2].even}});
        const auto odd = filter_points({{columns[0].odd, columns[1].odd, columns[2].odd}});
        u8* const first = to + panel * panel_bytes + 2 * step * kPanelStepBytes + part;
#pragma GCC unroll 6
        for (int x = 0; x < kPatchSide; ++x) {
          store(first + x * point_bytes, even[x]);
          store(first + x * point_bytes + kPanelStepBytes, odd[x]);
        }
      }
    }
  }
}

template <int kRow = 0>
void transform_filters(const Filters& filters, int row, u8* to) {
  if constexpr (kRow + 1 < kPatchSide) {
    if (row != kRow) return transform_filters<kRow + 1>(filters, row, to);
  }
  if (filters.tap_depth % kStepDepth == 0) return transform_filter_row<kRow, true>(filters, to);
  transform_filter_row<kRow, false>(filters, to);
}

// The transform gives 576 = 9 * 64 times a sum, modulo 2^32. The 9 has an inverse, and the 64 costs
// the top 6 bits. Those are 0 once the least possible sum is taken away.
template <bool kShortHeight, bool kShortWidth>
void transform_tile(const OutputPoints& given, const Outputs& outputs) {
  constexpr u32 kInverseOfNine = 0x38e38e39;
  static_assert(kInverseOfNine * 9 == 1);
  const OutputPoints sums = given;  // Stores can't change a copy.
  const Outputs to = outputs;
  const Sums six = opaque(splat(6U));
  for (i64 column = 0; column < sums.columns; column += kLanes) {
    const auto least = load<Sums>(sums.least_sums + column);
    const auto lines = several<kPatchSide>([&] [[gnu::always_inline]] (int y) {
      if (kShortHeight && y >= kShortPoints) return Several<Sums, kTileSide>{};
      const u8* const line = sums.data + opaque((y * kPatchSide * sums.columns + column) * 4);
      auto points = several<kPatchSide>([&](int x) {
        return kShortWidth && x >= kShortPoints ? Sums{} : load<Sums>(line + x * sums.columns * 4);
      });
      // Each output holds 16 times this point.
      if (y == 1) points.at[1] -= least * (576 / 16);
      return outputs_of(points, six);
    });
#pragma GCC unroll 4
    for (int x = 0; x < (kShortWidth ? kShortSide : kTileSide); ++x) {
      if (x >= to.width) break;
      const int across = result_of(x, kShortWidth);
      const auto results =
          outputs_of(several<kPatchSide>([&](int y) { return lines[y][across]; }), six);
      u8* const top = to.data + opaque(x * to.pixel_bytes + column * 4);
#pragma GCC unroll 4
      for (int y = 0; y < (kShortHeight ? kShortSide : kTileSide); ++y) {
        if (y >= to.height) break;
        const int down = result_of(y, kShortHeight);
        const u32 factor = kInverseOfNine * kOutputFactors[across] * kOutputFactors[down];
        const Sums above_least = results[down] * opaque(splat(factor)) >> (32 - kKeptBits);
        store(top + y * to.line_bytes, above_least + least);
      }
    }
  }
}

void transform_sums(const OutputPoints& sums, const Outputs& to) {
  if (to.height <= kShortSide) {
    if (to.width <= kShortSide) return transform_tile<true, true>(sums, to);
    return transform_tile<true, false>(sums, to);
  }
  if (to.width <= kShortSide) return transform_tile<false, true>(sums, to);
  transform_tile<false, false>(sums, to);
}

// Lanes that add up to the sum of a pixel's channels. `last_mask` selects those of its last vector.
[[gnu::always_inline]] inline Ints channel_sums(const u8* pixel, const Patch& patch,
                                                Vector<u8> last_mask) {
  Ints sums{};
  i64 channel = 0;
  for (; channel + kVectorBytes < patch.channels; channel += kVectorBytes) {
    sums += byte_sums(load<Vector<u8>>(pixel + channel) ^ patch.flip);
  }
  return sums + byte_sums((load<Vector<u8>>(pixel + channel) ^ patch.flip) & last_mask);
}

void sum_inputs(const Patch& patch, const Outputs& to) {
  const Vector<u8> ones = splat<u8>(0xff);
  const auto last_mask = load_first<Vector<u8>>(&ones, (patch.channels - 1) % kVectorBytes + 1);
  Ints across[kPatchSide][kTileSide];
  for (int y = 0; y < kPatchSide; ++y) {
    const auto sums = several<kPatchSide>([&] [[gnu::always_inline]] (int x) {
      return channel_sums(patch.pixels[y][x], patch, last_mask);
    });
    for (int x = 0; x < kTileSide; ++x) across[y][x] = sums[x] + sums[x + 1] + sums[x + 2];
  }
  for (i64 y = 0; y < to.height; ++y) {
    const int top = result_of(y, to.height <= kShortSide);
    for (i64 x = 0; x < to.width; ++x) {
      const int left = result_of(x, to.width <= kShortSide);
      const Ints lanes = across[top][left] + across[top + 1][left] + across[top + 2][left];
      store(to.data + y * to.line_bytes + x * to.pixel_bytes,
            reduce(lanes, [](auto a, auto b) { return a + b; }));
    }
  }
}

void sum_by_sign(const u8* panel, i64 panel_bytes, i32* negative, i32* positive) {
  for (int column = 0; column < kPanelColumns; column += kLanes) {
    Ints all{};
    Ints above{};
    for (i64 offset = column * kStepDepth; offset < panel_bytes; offset += kPanelStepBytes) {
      const auto [even, odd] = signed_pairs(panel + offset);
      all += add_pair_products(even + odd, splat<i16>(1));
      above += add_pair_products(greater(even, Words{}) + greater(odd, Words{}), splat<i16>(1));
    }
    store(negative + column, all - above);
    store(positive + column, above);
  }
}

constexpr WinogradOps kOps = {transform_patch, transform_filters<>, transform_sums, sum_inputs,
                              sum_by_sign};

}  // namespace

const WinogradOps WinogradOps::BRISKGEMM_SIMD = kOps;

}  // namespace briskgemm
