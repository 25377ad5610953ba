#include "briskgemm/quantization.h"

#include <cfloat>
#include <cmath>

#include "base/check.h"
#include "base/overlap.h"
#include "base/rounding.h"
#include "kernel/target.h"
#include "layers/spec.h"
#include "quant/quantize.h"
#include "quant/real_range.h"
#include "simd/in_default_environment.h"

namespace briskgemm {
namespace {

// Returns the number of elements.
template <class Byte, class From, class To>
i64 checked_size(const char* where, Span<From> from, Quantization quantization, Span<To> to) {
  detail::check_quantization(where, "quantization", quantization, detail::element_of<Byte>());
  if (from.size() != to.size()) {
    fail(where, ": `from` has ", from.size(), " elements, but `to` has ", to.size());
  }
  if (from.empty()) return 0;
  check_not_null(where, "`from`", from.data());
  check_not_null(where, "`to`", to.data());
  if (overlap(from.data(), from.size() * sizeof(From), to.data(), to.size() * sizeof(To))) {
    fail(where, ": `to` overlaps `from`");
  }
  return static_cast<i64>(to.size());
}

template <class Byte>
void quantize_to(Span<const float> from, Quantization quantization, Span<Byte> to) {
  const DefaultFloatEnvironment environment;
  const i64 size = checked_size<Byte>("quantize", from, quantization, to);
  const auto [least, most] = detail::range_of(detail::element_of<Byte>());
  const Grid grid{
      .multiplier = 1, .zero_point = quantization.zero_point, .lowest = least, .highest = most};
  simd_ops<QuantizeOps>().divide_to_bytes(from.data(), reinterpret_cast<u8*>(to.data()), size, grid,
                                          quantization.scale);
}

template <class Byte>
void dequantize_from(Span<const Byte> from, Quantization quantization, Span<float> to) {
  const DefaultFloatEnvironment environment;
  const i64 size = checked_size<Byte>("dequantize", from, quantization, to);
  simd_ops<QuantizeOps>().dequantize(from.data(), to.data(), size, quantization.scale,
                                     quantization.zero_point, detail::integer_type<Byte>());
}

template <class T>
Quantization finest_quantization(float min, float max) {
  const RealRange range = checked_range_with_zero("choose_quantization", min, max);
  if (range.min == range.max) return {.scale = 1, .zero_point = 0};
  const auto [least, most] = detail::range_of(detail::element_of<T>());
  const double exact_scale = (double{range.max} - range.min) / (most - least);
  auto scale = static_cast<float>(exact_scale);
  // A subnormal scale has so few digits that rounding it down would cut off much of the range.
  if (scale < FLT_MIN && scale < exact_scale) scale = float_above(scale);
  const i32 zero_point = choose_zero_point(range, scale, least, most);

  // Rounding the zero point can push an outermost byte past the greatest float.
  const auto reach = static_cast<float>(std::max(zero_point - least, most - zero_point));
  scale = std::min(scale, FLT_MAX / reach);
  if (std::isinf(scale * reach)) scale = float_below(scale);
  return {scale, zero_point};
}

}  // namespace

template <class T>
Quantization choose_quantization(float min, float max) {
  return in_default_environment(finest_quantization<T>, min, max);
}

template Quantization choose_quantization<u8>(float min, float max);
template Quantization choose_quantization<i8>(float min, float max);

void quantize(Span<const float> from, Quantization quantization, Span<u8> to) {
  quantize_to(from, quantization, to);
}

void quantize(Span<const float> from, Quantization quantization, Span<i8> to) {
  quantize_to(from, quantization, to);
}

void dequantize(Span<const u8> from, Quantization quantization, Span<float> to) {
  dequantize_from(from, quantization, to);
}

void dequantize(Span<const i8> from, Quantization quantization, Span<float> to) {
  dequantize_from(from, quantization, to);
}

}  // namespace briskgemm
