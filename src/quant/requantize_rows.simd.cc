#include "quant/requantize_rows.h"

#include "quant/quantize_lanes.h"
#include "simd/magnitude.h"

namespace briskgemm {
namespace {

// Three terms of x that are each below this can't overflow 32 bits.
constexpr i64 kSmallTerm = 1 << 29;

i64 magnitude(i64 value) { return greater(value, -value); }

Ints is_not_finite(Floats value) { return (as<Ints>(value) & 0x7f800000) == 0x7f800000; }

bool find_row_factors(const RowChannels& shared, const RowFactors& factors) {
  const RowChannels c = shared;
  Ints bad{};
  for (i64 i = 0; i < c.rows; i += kLanes) {
    const i64 bytes = lesser<i64>(kLanes, c.rows - i) * 4;
    const Floats scale = c.per_row ? load_first<Floats>(c.scales + i, bytes) : splat(c.scales[0]);
    const Floats bias = c.bias != nullptr ? load_first<Floats>(c.bias + i, bytes) : Floats{};
    // A dead channel has scale 0, which is harmless unless it has a bias to scale.
    const Floats bias_steps = bias == 0 ? Floats{} : bias / scale;
    const Floats multiplier = scale / c.c_scale;
    bad |= is_not_finite(bias_steps) | is_not_finite(multiplier);
    store(factors.bias_steps + i, bias_steps);
    store(factors.multipliers + i, multiplier);
  }
  return reduce(bad, [](auto a, auto b) { return a | b; }) == 0;
}

struct Row {
  const i32* sums;
  u8* bytes;
  i64 offset;
  i32 weight_zero_point;
  float bias_steps;
  Grid grid;
};

// Right for any terms and any zero point.
[[gnu::noinline]] void requantize_wide_row(const RowChannels& c, const Row& row) {
  constexpr i64 kChunk = 256;
  float steps[kChunk];
  for (i64 first = 0; first < c.columns; first += kChunk) {
    const i64 count = lesser(kChunk, c.columns - first);
    for (i64 j = 0; j < count; ++j) {
      double x = row.sums[first + j] - static_cast<double>(row.offset);
      if (c.column_sums != nullptr) {
        x -= static_cast<double>(c.column_sums[first + j]) * row.weight_zero_point;
      }
      steps[j] = static_cast<float>(x) + row.bias_steps;
    }
    quantize_bytes(steps, row.bytes + first, count, row.grid);
  }
}

// Needs small offsets, and a grid that holds its zero point. Marks `seen` with its two upper bits
// if a sum is not small, and the bytes are then wrong.
template <bool kColumnTerm>
[[gnu::always_inline]] inline void requantize_narrow_row(const RowChannels& c, const Row& row,
                                                         Vector<u32>& seen) {
  const auto offset = static_cast<u32>(row.offset);
  round_to_bytes(row.sums, row.bytes, c.columns, row.grid, [&](auto read) {
    const auto sums = as<Vector<u32>>(read(row.sums));
    seen |= sums + static_cast<u32>(kSmallTerm);
    Vector<u32> x = sums - offset;
    if constexpr (kColumnTerm) {
      x -= as<Vector<u32>>(read(c.column_sums)) * static_cast<u32>(row.weight_zero_point);
    }
    return (to_floats<i32>(as<Ints>(x)) + row.bias_steps) * row.grid.multiplier;
  });
}

// A single column is contiguous, so there the vectors run down the rows. Marks `seen` as above.
void requantize_narrow_column(const RowChannels& c, const RowFactors& factors, const i32* sums,
                              u8* bytes, Vector<u32>& seen) {
  const Grid grid{.multiplier = 1, .zero_point = c.zero_point, .lowest = c.lowest, .highest = 255};
  const i32* row_sums = c.a_zero_point != 0 ? c.row_sums : sums;
  const auto largest_row_sum =
      static_cast<i32>(kSmallTerm / greater<i64>(1, magnitude(c.a_zero_point)));
  round_to_bytes(sums, bytes, c.rows, grid, [&](auto read) {
    const auto sum = as<Vector<u32>>(read(sums));
    const Ints row_sum = read(row_sums);
    seen |= sum + static_cast<u32>(kSmallTerm);
    seen |= as<Vector<u32>>((row_sum >= largest_row_sum) | (row_sum <= -largest_row_sum));
    const auto x = as<Ints>(sum - as<Vector<u32>>(row_sum) * static_cast<u32>(c.a_zero_point));
    return (to_floats<i32>(x) + read(factors.bias_steps)) * read(factors.multipliers);
  });
}

// Works in 32 bits first, which is nearly always enough, and starts again if it was not.
void requantize_block(const RowChannels& shared, const RowFactors& shared_factors, const i32* sums,
                      i64 ld_sums, u8* bytes, i64 ld_bytes) {
  const RowChannels c = shared;  // Copies, which stores of bytes can't alias.
  const RowFactors factors = shared_factors;
  const bool column_term = c.column_sums != nullptr;
  const auto row_at = [&](i64 i) {
    return Row{.sums = sums + i * ld_sums,
               .bytes = bytes + i * ld_bytes,
               .offset = c.a_zero_point != 0 ? i64{c.a_zero_point} * c.row_sums[i] : 0,
               .weight_zero_point = column_term ? c.weight_zero_points[c.per_row ? i : 0] : 0,
               .bias_steps = factors.bias_steps[i],
               .grid = {factors.multipliers[i], c.zero_point, c.lowest, 255}};
  };
  const u32 largest_column_sum = column_term ? find_largest_magnitude(c.column_sums, c.columns) : 0;

  bool narrow = c.zero_point >= c.lowest && c.zero_point <= 255;
  Vector<u32> seen{};
  if (narrow && c.columns == 1 && ld_sums == 1 && ld_bytes == 1 && !column_term) {
    requantize_narrow_column(c, factors, sums, bytes, seen);
  } else if (narrow) {
    for (i64 i = 0; i < c.rows; ++i) {
      const Row row = row_at(i);
      narrow &= magnitude(row.offset) < kSmallTerm;
      if (row.weight_zero_point == 0) {
        requantize_narrow_row<false>(c, row, seen);
      } else {
        narrow &= magnitude(row.weight_zero_point) * largest_column_sum < kSmallTerm;
        requantize_narrow_row<true>(c, row, seen);
      }
    }
  }
  if (narrow && reduce(seen, [](auto a, auto b) { return a | b; }) < 2 * kSmallTerm) return;
  for (i64 i = 0; i < c.rows; ++i) requantize_wide_row(shared, row_at(i));
}

}  // namespace

const RequantizeRowsOps RequantizeRowsOps::BRISKGEMM_SIMD = {find_row_factors, requantize_block};

}  // namespace briskgemm
