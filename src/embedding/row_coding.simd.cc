#include "embedding/row_coding.h"

#include <limits>

#include "embedding/row_lanes.h"
#include "simd/prefetch.h"
#include "simd/saturate.h"

namespace briskgemm {
namespace {

using FloatFormat = RowFormat<RowType::kFloat32>;
using HalfFormat = RowFormat<RowType::kFloat16>;

// On Zen 5, a table's floats stream from or to memory about 30% faster if they are prefetched this
// far ahead.
constexpr i64 kBytesAhead = 8192;

[[gnu::always_inline]] inline void prefetch_ahead_of(const u8* floats) {
  prefetch_line(reinterpret_cast<std::uintptr_t>(floats) + kBytesAhead);
}

// Turns the bits of floats into integers of the same order, and back. Comparing those gives a range
// that doesn't depend on where NaNs and zeros of either sign stand.
template <class Bits>
[[gnu::always_inline]] inline Bits ordered(Bits bits) {
  return bits ^ (bits >> 31 & INT32_MAX);
}

// The least and the greatest of key(value), over count >= 1 values.
template <class Source, class Key>
[[gnu::always_inline]] inline auto extremes_of(const u8* values, i64 count, Key key) {
  const auto at = [&](i64 i) {
    return key(Source::load_values(values + value_bytes(Source::kType, i)));
  };
  decltype(at(0)) least;
  if (count < kLanes) {
    const Floats some = Source::load_first_values(values, count);
    least = key(lane_numbers() < static_cast<i32>(count) ? some : splat(some[0]));
  } else {
    least = at(count - kLanes);
  }
  auto greatest = least;
  for (i64 i = 0; i + kLanes < count; i += kLanes) {
    least = lesser(least, at(i));
    greatest = greater(greatest, at(i));
  }
  return Vector<LaneOf<decltype(least)>, 2>{
      reduce(least, [](auto a, auto b) { return lesser(a, b); }),
      reduce(greatest, [](auto a, auto b) { return greater(a, b); })};
}

template <class Source>
[[gnu::noinline]] ValueRange exact_range_of(const u8* values, i64 count) {
  const auto keys =
      extremes_of<Source>(values, count, [](Floats some) { return ordered(as<Ints>(some)); });
  return {as<float>(ordered(keys[0])), as<float>(ordered(keys[1]))};
}

ValueRange exact_range(RowType type, const u8* values, i64 count) {
  if (type == RowType::kFloat32) return exact_range_of<FloatFormat>(values, count);
  return exact_range_of<HalfFormat>(values, count);
}

// The same for finite values, in half the steps unless the sign of a zero matters.
template <class Source>
[[gnu::always_inline]] inline ValueRange finite_range_of(const u8* values, i64 count) {
  const auto range = extremes_of<Source>(values, count, [](Floats some) { return some; });
  if (range[0] == 0) return exact_range_of<Source>(values, count);
  return {range[0], range[1]};
}

// The bits of the greatest magnitude, where a NaN's are above infinity's.
template <class Bits>
Bits greatest_magnitude_bits(const u8* values, i64 bytes) {
  using V = Vector<Bits>;
  constexpr Bits kNoSign = std::numeric_limits<Bits>::max();
  V greatest = {};
  const auto take = [&](V bits) { greatest = greater(greatest, bits & kNoSign); };
  // Memory serves several streams faster than one.
  constexpr int kStreams = 4;
  const i64 part = bytes / (kStreams * kVectorBytes) * kVectorBytes;
  for (i64 i = 0; i < part; i += kVectorBytes) {
    for (int stream = 0; stream < kStreams; ++stream) take(load<V>(values + stream * part + i));
  }
  for (i64 i = kStreams * part; i < bytes; i += kVectorBytes) {
    take(load_first<V>(values + i, lesser<i64>(kVectorBytes, bytes - i)));
  }
  return reduce(greatest, [](auto a, auto b) { return greater(a, b); });
}

float greatest_magnitude_of(RowType type, const u8* values, i64 count) {
  if (type == RowType::kFloat32) return as<float>(greatest_magnitude_bits<i32>(values, count * 4));
  return detail::from_half(greatest_magnitude_bits<i16>(values, count * 2));
}

// code = (value - bias) * inverse_scale, rounded.
struct Coding {
  ValueRange range;
  float scale;
  float bias;
  float inverse_scale;
};

[[gnu::always_inline]] inline Coding coding_of(int bits, bool pair_is_half, ValueRange range) {
  const auto top_code = static_cast<float>((1 << bits) - 1);
  if (!pair_is_half) {
    const float width = range.greatest - range.least;
    return {range, width / top_code, range.least, top_code / (width + 1e-8F)};
  }
  const float bias = round_to_half(range.least);
  const float rounded_scale = round_to_half((range.greatest - bias) / top_code);
  const float scale = rounded_scale == 0 ? 1 : rounded_scale;
  return {range, scale, bias, 1 / scale};
}

bool has_finite_coding(const RowLayout& layout, ValueRange range) {
  const Coding coding = coding_of(bits_per_value(layout.type), layout.pair_is_half, range);
  return __builtin_isfinite(coding.scale) && __builtin_isfinite(coding.bias);
}

// Only a range that was given can leave values outside, and needs `clamps`.
template <class Source, class Format>
[[gnu::always_inline]] inline void encode_row(const u8* values, i64 dim, Coding coding, bool clamps,
                                              u8* row) {
  const auto codes_of = [&](Floats some) {
    // A NaN takes the lower bound.
    if (clamps)
      some = lesser(greater(some, splat(coding.range.least)), splat(coding.range.greatest));
    return to_ints((some - coding.bias) * coding.inverse_scale);
  };
  const auto whole = [&](i64 column) {
    const u8* from = values + value_bytes(Source::kType, column);
    prefetch_ahead_of(from);
    return codes_of(Source::load_values(from));
  };
  // Codes past the row's end are 0.
  const auto partial = [&](i64 column) {
    if (column + kLanes <= dim) return whole(column);
    if (column >= dim) return Ints{};
    const Floats some =
        Source::load_first_values(values + value_bytes(Source::kType, column), dim - column);
    return codes_of(some) & (lane_numbers() < static_cast<i32>(dim - column));
  };
  const auto packed = [] [[gnu::always_inline]] (auto codes_at, i64 column) {
    const Vector<u8> bytes = saturate_to_bytes(codes_at(column), codes_at(column + kLanes),
                                               codes_at(column + 2 * kLanes),
                                               codes_at(column + 3 * kLanes), Vector<i16>{});
    return pack_codes<Format::kBits>(lesser(bytes, splat<u8>((1 << Format::kBits) - 1)));
  };

  i64 column = 0;
  for (; column + 4 * kLanes <= dim; column += 4 * kLanes) {
    store(row + value_bytes(Format::kType, column), packed(whole, column));
  }
  if (column < dim) {
    store_first(row + value_bytes(Format::kType, column), packed(partial, column),
                value_bytes(Format::kType, dim - column));
  }

  u8* pair = row + value_bytes(Format::kType, dim);
  if constexpr (Format::kPairIsHalf) {
    store(pair, half_bits(coding.scale));
    store(pair + 2, half_bits(coding.bias));
  } else {
    store(pair, coding.scale);
    store(pair + 4, coding.bias);
  }
}

template <class Source, class Format>
void encode_as(const FloatRows& rows, const RowLayout& layout, u8* output) {
  const i64 dim = layout.dim;
  const bool has_bounds = rows.bounds != nullptr;
  const auto values_of = [&](i64 row) {
    return rows.values + row * value_bytes(Source::kType, dim);
  };
  // Finding a row's coding is a long chain of steps, so those of several rows run side by side.
  constexpr i64 kMostRows = 8;
  const i64 rows_at_once = dim <= 512 ? kMostRows : 1;
  for (i64 first = 0; first < rows.count; first += rows_at_once) {
    const i64 count = lesser(rows_at_once, rows.count - first);
    Coding codings[kMostRows];
    for (i64 i = 0; i < count; ++i) {
      const ValueRange range = has_bounds ? given_range(rows, first + i)
                                          : finite_range_of<Source>(values_of(first + i), dim);
      codings[i] = coding_of(Format::kBits, Format::kPairIsHalf, range);
    }
    for (i64 i = 0; i < count; ++i) {
      encode_row<Source, Format>(values_of(first + i), dim, codings[i], has_bounds,
                                 output + (first + i) * layout.bytes);
    }
  }
}

void encode_any(const FloatRows& rows, const RowLayout& layout, u8* output) {
  with_code_format(layout, [&]<class Format>(Format /*format*/) {
    if (rows.type == RowType::kFloat32) return encode_as<FloatFormat, Format>(rows, layout, output);
    encode_as<HalfFormat, Format>(rows, layout, output);
  });
}

template <class Format, RowType kOutputType>
void decode_as(const RowLayout& layout, const u8* rows, i64 count, u8* output) {
  const i64 dim = layout.dim;
  // Within the caches, prefetching only slows the stores down.
  const bool prefetches = count * value_bytes(kOutputType, dim) > (i64{8} << 20);
  for (i64 i = 0; i < count; ++i) {
    const u8* codes = rows + i * layout.bytes + layout.values_offset;
    const SplatPair pair = Format::load_pair(rows + i * layout.bytes + layout.pair_offset);
    u8* to = output + i * value_bytes(kOutputType, dim);
    const auto write = [&] [[gnu::always_inline]] (i64 column, Floats some_codes, i64 lanes) {
      const Floats values =
          fused_multiply_add(pair.first, Format::in_row_order(some_codes), pair.second);
      if (prefetches) prefetch_ahead_of(to + value_bytes(kOutputType, column));
      store_values(kOutputType, to, column, values, lanes);
    };
    if (dim < kLanes) {
      write(0, Format::load_first_values(codes, dim), dim);
      continue;
    }
    // The last vector overlaps the one before it, and starts on a byte since the row ends on one.
    const i64 last = dim - kLanes;
    const u8* from = codes;
    for (i64 column = 0; column < last; column += kLanes) {
      write(column, Format::load_values(from), kLanes);
      from += Format::kStepBytes;
    }
    write(last, Format::load_values(codes + value_bytes(Format::kType, last)), kLanes);
  }
}

void decode_any(const RowLayout& layout, const u8* rows, i64 count, RowType output_type,
                u8* output) {
  with_code_format(layout, [&]<class Format>(Format /*format*/) {
    if (output_type == RowType::kFloat32)
      return decode_as<Format, RowType::kFloat32>(layout, rows, count, output);
    if (output_type == RowType::kFloat16)
      return decode_as<Format, RowType::kFloat16>(layout, rows, count, output);
    decode_as<Format, RowType::kBfloat16>(layout, rows, count, output);
  });
}

}  // namespace

const RowCodingOps RowCodingOps::BRISKGEMM_SIMD = {greatest_magnitude_of, exact_range,
                                                   has_finite_coding, encode_any, decode_any};

}  // namespace briskgemm
