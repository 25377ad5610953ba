#include "embedding/row_coding.h"

#include "embedding/row_lanes.h"
#include "simd/saturate.h"

namespace briskgemm {
namespace {

using FloatFormat = RowFormat<RowType::kFloat32>;
using HalfFormat = RowFormat<RowType::kFloat16>;

// Turns the bits of floats into integers of the same order, and back. Comparing those makes the
// result independent of the order of the values, even with NaNs and zeros of both signs.
template <class Bits>
[[gnu::always_inline]] inline Bits ordered(Bits bits) {
  return bits ^ (bits >> 31 & INT32_MAX);
}

class RangeFinder {
 public:
  [[gnu::always_inline]] explicit RangeFinder(Floats values)
      : least_(ordered(as<Ints>(values))), greatest_(least_) {}

  [[gnu::always_inline]] void add(const RangeFinder& other) {
    least_ = lesser(least_, other.least_);
    greatest_ = greater(greatest_, other.greatest_);
  }

  [[gnu::always_inline]] ValueRange range() const {
    return {as<float>(ordered(reduce(least_, [](auto a, auto b) { return lesser(a, b); }))),
            as<float>(ordered(reduce(greatest_, [](auto a, auto b) { return greater(a, b); })))};
  }

 private:
  Ints least_;
  Ints greatest_;
};

// The values are read as kStreams equal parts side by side.
template <class Source, int kStreams>
[[gnu::always_inline]] inline ValueRange range_of(const u8* values, i64 count) {
  if (count < kLanes) {
    const Floats some = Source::load_first_values(values, count);
    return RangeFinder(lane_numbers() < static_cast<i32>(count) ? some : splat(some[0])).range();
  }
  const auto at = [&](i64 i) {
    return RangeFinder(Source::load_values(values + value_bytes(Source::kType, i)));
  };
  RangeFinder finder = at(count - kLanes);
  const i64 part = (count - 1) / (kStreams * kLanes) * kLanes;
  for (i64 i = 0; i < part; i += kLanes) {
    RangeFinder across = at(i);
    for (int stream = 1; stream < kStreams; ++stream) across.add(at(stream * part + i));
    finder.add(across);
  }
  for (i64 i = kStreams * part; kStreams > 1 && i + kLanes < count; i += kLanes) finder.add(at(i));
  return finder.range();
}

// Memory serves several streams faster than one.
ValueRange range_of_many(RowType type, const u8* values, i64 count) {
  if (type == RowType::kFloat32) return range_of<FloatFormat, 4>(values, count);
  return range_of<HalfFormat, 4>(values, count);
}

// code = (value - bias) * inverse_scale, rounded. Each member is the same in all its lanes.
struct Coding {
  Floats scale;
  Floats bias;
  Floats inverse_scale;
};

[[gnu::always_inline]] inline Coding coding_of(int bits, bool pair_is_half, ValueRange range) {
  const auto top_code = static_cast<float>((1 << bits) - 1);
  if (!pair_is_half) {
    const float width = range.greatest - range.least;
    return {splat(width / top_code), splat(range.least), splat(top_code / (width + 1e-8F))};
  }
  const float bias = round_to_half(range.least);
  const float rounded_scale = round_to_half((range.greatest - bias) / top_code);
  const float scale = rounded_scale == 0 ? 1 : rounded_scale;
  return {splat(scale), splat(bias), splat(1 / scale)};
}

bool has_finite_coding(const RowLayout& layout, ValueRange range) {
  const Coding coding = coding_of(bits_per_value(layout.type), layout.pair_is_half, range);
  return __builtin_isfinite(coding.scale[0]) && __builtin_isfinite(coding.bias[0]);
}

template <class Source, class Format>
[[gnu::always_inline]] inline void encode_row(const u8* values, i64 dim, ValueRange range,
                                              u8* row) {
  constexpr bool kPairIsHalf = Format::kPairBytes == 4;
  const Coding coding = coding_of(Format::kBits, kPairIsHalf, range);
  const auto codes_of = [&](Floats some) {
    // Only bounds that were given can leave a value outside. A NaN takes the lower one.
    some = lesser(greater(some, splat(range.least)), splat(range.greatest));
    const Ints codes = to_ints((some - coding.bias) * coding.inverse_scale);
    return lesser(codes, splat((1 << Format::kBits) - 1));
  };
  const auto whole = [&](i64 column) {
    return codes_of(Source::load_values(values + value_bytes(Source::kType, column)));
  };
  // Codes past the row's end are 0.
  const auto partial = [&](i64 column) {
    if (column + kLanes <= dim) return whole(column);
    if (column >= dim) return Ints{};
    const Floats some =
        Source::load_first_values(values + value_bytes(Source::kType, column), dim - column);
    return codes_of(some) & (lane_numbers() < static_cast<i32>(dim - column));
  };
  const auto packed = [](auto codes_at, i64 column) __attribute__((always_inline)) {
    return pack_codes<Format::kBits>(saturate_to_bytes(
        codes_at(column), codes_at(column + kLanes), codes_at(column + 2 * kLanes),
        codes_at(column + 3 * kLanes), Vector<i16>{}));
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
  if constexpr (kPairIsHalf) {
    store(pair, half_bits(coding.scale[0]));
    store(pair + 2, half_bits(coding.bias[0]));
  } else {
    store(pair, coding.scale[0]);
    store(pair + 4, coding.bias[0]);
  }
}

template <class Source, class Format>
void encode_as(const FloatRows rows, const RowLayout layout, u8* output) {
  for (i64 row = 0; row < rows.count; ++row) {
    const u8* values = rows.values + row * value_bytes(Source::kType, layout.dim);
    const ValueRange range =
        rows.bounds != nullptr ? given_range(rows, row) : range_of<Source, 1>(values, layout.dim);
    encode_row<Source, Format>(values, layout.dim, range, output + row * layout.bytes);
  }
}

void encode_any(const FloatRows& rows, const RowLayout& layout, u8* output) {
  with_code_format(layout, [&]<class Format>(Format /*format*/) {
    if (rows.type == RowType::kFloat32) return encode_as<FloatFormat, Format>(rows, layout, output);
    encode_as<HalfFormat, Format>(rows, layout, output);
  });
}

template <class Format, RowType kOutputType>
void decode_as(const RowLayout layout, const u8* rows, i64 count, u8* output) {
  const i64 dim = layout.dim;
  for (i64 i = 0; i < count; ++i) {
    const u8* codes = rows + i * layout.bytes + layout.values_offset;
    const SplatPair pair = Format::load_pair(rows + i * layout.bytes + layout.pair_offset);
    u8* to = output + i * value_bytes(kOutputType, dim);
    const auto write = [&](i64 column, Floats some_codes, i64 lanes)
        __attribute__((always_inline)) {
      const Floats values =
          fused_multiply_add(pair.first, Format::in_row_order(some_codes), pair.second);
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

const RowCodingOps RowCodingOps::BRISKGEMM_SIMD = {range_of_many, has_finite_coding, encode_any,
                                                   decode_any};

}  // namespace briskgemm
