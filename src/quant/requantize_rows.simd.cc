#include "quant/requantize_rows.h"

#include "quant/quantize_lanes.h"
#include "simd/magnitude.h"

namespace briskgemm {
namespace {

// Three terms of x that are each below this can't overflow 32 bits.
constexpr i64 kSmallTerm = 1 << 29;

using Unsigned = Vector<u32>;

constexpr auto kEither = [](auto a, auto b) { return a | b; };

Ints is_not_finite(Floats value) { return (as<Ints>(value) & 0x7f800000) == 0x7f800000; }

void find_row_factors(const RowChannels& shared, RowFactors& factors) {
  const RowChannels c = shared;
  constexpr i32 kNotFinite = 1;
  constexpr i32 kLargeOffset = 2;
  Ints problems{};
  for (i64 i = 0; i < c.rows; i += kLanes) {
    const i64 bytes = lesser<i64>(kLanes, c.rows - i) * 4;
    const Floats scale = c.per_row ? load_first<Floats>(c.scales + i, bytes) : splat(c.scales[0]);
    const Floats bias = c.bias != nullptr ? load_first<Floats>(c.bias + i, bytes) : Floats{};
    const Ints row_sum = c.a_zero_point != 0 ? load_first<Ints>(c.row_sums + i, bytes) : Ints{};
    // A dead channel has scale 0, which is harmless unless it has a bias to scale.
    const Floats bias_steps = bias == 0 ? Floats{} : bias / scale;
    const Floats multiplier = scale / c.c_scale;
    const Floats rough_offset = to_floats<i32>(row_sum) * static_cast<float>(c.a_zero_point);
    problems |= (is_not_finite(bias_steps) | is_not_finite(multiplier)) & kNotFinite;
    problems |= (greater(rough_offset, -rough_offset) >= float{kSmallTerm}) & kLargeOffset;
    store(factors.bias_steps + i, bias_steps);
    store(factors.multipliers + i, multiplier);
    store(factors.offsets + i, as<Unsigned>(row_sum) * static_cast<u32>(c.a_zero_point));
  }
  const i32 found = reduce(problems, kEither);
  factors.are_finite = (found & kNotFinite) == 0;
  factors.offsets_are_small = (found & kLargeOffset) == 0;
}

struct Matrices {
  const i32* sums;
  i64 ld_sums;
  u8* bytes;
  i64 ld_bytes;
};

Grid grid_of(const RowChannels& c, float multiplier = 1) {
  return {.multiplier = multiplier, .zero_point = c.zero_point, .lowest = c.lowest, .highest = 255};
}

// Right for any terms and any zero point.
[[gnu::noinline]] void requantize_in_doubles(const RowChannels& c, const RowFactors& factors,
                                             const Matrices& m) {
  constexpr i64 kChunk = 256;
  float steps[kChunk];
  for (i64 i = 0; i < c.rows; ++i) {
    const double offset =
        c.a_zero_point != 0 ? static_cast<double>(c.row_sums[i]) * c.a_zero_point : 0;
    for (i64 first = 0; first < c.columns; first += kChunk) {
      const i64 count = lesser(kChunk, c.columns - first);
      for (i64 j = first; j < first + count; ++j) {
        double x = m.sums[i * m.ld_sums + j] - offset;
        if (c.column_sums != nullptr) {
          x -= static_cast<double>(c.column_sums[j]) * c.weight_zero_points[c.per_row ? i : 0];
        }
        steps[j - first] = static_cast<float>(x) + factors.bias_steps[i];
      }
      quantize_bytes(steps, m.bytes + i * m.ld_bytes + first, count,
                     grid_of(c, factors.multipliers[i]));
    }
  }
}

// Watches the sums go by, to tell afterwards whether they were all small.
class SmallSums {
 public:
  Unsigned operator()(Ints sums) {
    seen_ |= as<Unsigned>(sums) + u32{kSmallTerm};
    return as<Unsigned>(sums);
  }
  bool all_were() const { return reduce(seen_, kEither) < 2 * kSmallTerm; }

 private:
  Unsigned seen_{};
};

// These two work in 32 bits. They need small offsets and a grid that holds its zero point, and
// return false if a sum was not small either.
template <bool kColumnTerm>
[[gnu::noinline]] bool requantize_along_rows(const RowChannels& shared, const RowFactors& factors,
                                             const Matrices& shared_matrices) {
  // Copies, which stores of bytes can't alias.
  const RowChannels c = shared;
  const RowFactors f = factors;
  const Matrices m = shared_matrices;
  SmallSums small;
  for (i64 i = 0; i < c.rows; ++i) {
    const i32* sums = m.sums + i * m.ld_sums;
    const Unsigned offset = splat(f.offsets[i]);
    const Floats bias_steps = splat(f.bias_steps[i]);
    const Floats multiplier = splat(f.multipliers[i]);
    const u32 weight_zero_point = kColumnTerm ? c.weight_zero_points[c.per_row ? i : 0] : 0;
    round_to_bytes(sums, m.bytes + i * m.ld_bytes, c.columns, grid_of(c), [&](auto read) {
      Unsigned x = small(read(sums)) - offset;
      if constexpr (kColumnTerm) x -= as<Unsigned>(read(c.column_sums)) * weight_zero_point;
      return (to_floats<i32>(as<Ints>(x)) + bias_steps) * multiplier;
    });
  }
  return small.all_were();
}

// For a single column that is contiguous.
[[gnu::noinline]] bool requantize_down_column(const RowChannels& c, const RowFactors& factors,
                                              const Matrices& m) {
  const RowFactors f = factors;
  const i32* sums = m.sums;
  SmallSums small;
  round_to_bytes(sums, m.bytes, c.rows, grid_of(c), [&](auto read) {
    const auto x = as<Ints>(small(read(sums)) - read(f.offsets));
    return (to_floats<i32>(x) + read(f.bias_steps)) * read(f.multipliers);
  });
  return small.all_were();
}

bool requantize_in_32_bits(const RowChannels& c, const RowFactors& factors, const Matrices& m) {
  if (!factors.offsets_are_small || c.zero_point < c.lowest || c.zero_point > 255) return false;
  if (c.column_sums != nullptr) {
    const i64 largest_term =
        i64{c.largest_weight_zero_point} * find_largest_magnitude(c.column_sums, c.columns);
    return largest_term < kSmallTerm && requantize_along_rows<true>(c, factors, m);
  }
  if (c.columns == 1 && m.ld_sums == 1 && m.ld_bytes == 1)
    return requantize_down_column(c, factors, m);
  return requantize_along_rows<false>(c, factors, m);
}

// 32 bits are nearly always enough. If they turn out not to be, it starts again.
void requantize_block(const RowChannels& c, const RowFactors& factors, const i32* sums, i64 ld_sums,
                      u8* bytes, i64 ld_bytes) {
  const Matrices matrices{.sums = sums, .ld_sums = ld_sums, .bytes = bytes, .ld_bytes = ld_bytes};
  if (!requantize_in_32_bits(c, factors, matrices)) requantize_in_doubles(c, factors, matrices);
}

}  // namespace

const RequantizeRowsOps RequantizeRowsOps::BRISKGEMM_SIMD = {find_row_factors, requantize_block};

}  // namespace briskgemm
