#include "quant/quantize.h"

#include "quant/extremes.h"
#include "quant/quantize_lanes.h"

namespace briskgemm {
namespace {

template <class From>
void quantize_array(const From* from, void* to, i64 count, const Grid& grid, int bytes) {
  if (bytes == 1) return quantize_bytes(from, static_cast<u8*>(to), count, grid);
  if (bytes == 2) return quantize_any(from, static_cast<u16*>(to), count, grid);
  quantize_any(from, static_cast<i32*>(to), count, grid);
}

// float(value - zero_point), where kFits says that the difference fits 32 bits.
template <bool kFits>
Floats difference(Ints value, i32 zero_point) {
  if constexpr (kFits) {
    return to_floats<i32>(value - zero_point);
  } else {
    // The upper and lower 16 bits each have an exact difference, and their sum rounds once.
    return to_floats<i32>((value >> 16) - (zero_point >> 16)) * 0x1p16F +
           to_floats<i32>((value & 0xffff) - (zero_point & 0xffff));
  }
}

template <class T>
void dequantize_type(const void* from, float* to, i64 count, float scale, i32 zero_point) {
  const auto run = [&]<bool kFits>(std::bool_constant<kFits> /*fits*/) {
    map(static_cast<const T*>(from), to, count, [=](Vector<T, kLanes> value) {
      return difference<kFits>(widen<T>(value), zero_point) * scale;
    });
  };
  constexpr i32 kLargestSafeZeroPoint = sizeof(T) < 4 ? 1 << 30 : 0;
  if (zero_point >= -kLargestSafeZeroPoint && zero_point <= kLargestSafeZeroPoint) {
    run(std::true_type{});
  } else {
    run(std::false_type{});
  }
}

void dequantize_array(const void* from, float* to, i64 count, float scale, i32 zero_point,
                      detail::IntegerType type) {
  auto* loop = dequantize_type<i32>;
  if (type.bytes == 1) loop = type.is_signed ? dequantize_type<i8> : dequantize_type<u8>;
  if (type.bytes == 2) loop = type.is_signed ? dequantize_type<i16> : dequantize_type<u16>;
  loop(from, to, count, scale, zero_point);
}

void round_trip_array(const float* from, float* to, i64 count, const Grid& grid, float scale) {
  with_quantizer(grid, [&]<class Real>(Quantizer<Real> quantizer) {
    map(from, to, count, [=, zero_point = grid.zero_point](Floats value) {
      return difference<sizeof(Real) == 4>(quantizer(value), zero_point) * scale;
    });
  });
}

void divide_array(const float* from, u8* to, i64 count, const Grid& grid, float scale) {
  round_to_bytes(from, to, count, grid, [=](auto read) { return read(from) / scale; });
}

void quantize_elements(const float* from, void* to, i64 count, const float* multipliers,
                       const i32* zero_points, const Grid& bounds, int bytes) {
  const auto lowest = static_cast<double>(bounds.lowest);
  const auto highest = static_cast<double>(bounds.highest);
  const auto run = [=]<class T>(T* out) {
    for (i64 i = 0; i < count; ++i) {
      const double step = nearest_step(from[i] * multipliers[i], zero_points[i], lowest, highest);
      out[i] = static_cast<T>(static_cast<i32>(step));
    }
  };
  if (bytes == 1) return run(static_cast<u8*>(to));
  if (bytes == 2) return run(static_cast<u16*>(to));
  run(static_cast<i32*>(to));
}

void find_min_max(const float* from, i64 count, float* min, float* max) {
  const Extremes extremes(from, count);
  const i32 top = extremes.most_positive();
  const i32 bottom = extremes.most_negative();
  const i32 innermost = extremes.innermost();
  const auto least = as<float>(bottom < 0 ? bottom : innermost);
  const auto most = as<float>(top >= 0 ? top : innermost);
  const bool nan = __builtin_isunordered(least, most);
  *min = nan ? __builtin_nanf("") : least;
  *max = nan ? __builtin_nanf("") : most;
}

}  // namespace

const QuantizeOps QuantizeOps::BRISKGEMM_SIMD = {
    .quantize = quantize_array<float>,
    .requantize = quantize_array<i32>,
    .dequantize = dequantize_array,
    .round_trip = round_trip_array,
    .divide_to_bytes = divide_array,
    .quantize_each = quantize_elements,
    .min_max = find_min_max,
};

}  // namespace briskgemm
