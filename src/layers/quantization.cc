#include "briskgemm/quantization.h"

#include "base/check.h"
#include "fbgemm/QuantUtils.h"
#include "layers/spec.h"

namespace briskgemm {
namespace {

template <class Byte, class From, class To>
fbgemm::TensorQuantizationParams checked(const char* where, Span<From> from,
                                         Quantization quantization, Span<To> to) {
  detail::check_quantization(where, "quantization", quantization, detail::element_of<Byte>());
  if (from.size() != to.size()) {
    fail(where, ": `from` has ", from.size(), " elements, but `to` has ", to.size());
  }
  return {quantization.scale, quantization.zero_point, 8};
}

template <class Byte>
void quantize_to(Span<const float> from, Quantization quantization, Span<Byte> to) {
  fbgemm::Quantize(from.data(), to.data(), static_cast<i64>(to.size()),
                   checked<Byte>("quantize", from, quantization, to));
}

template <class Byte>
void dequantize_from(Span<const Byte> from, Quantization quantization, Span<float> to) {
  fbgemm::Dequantize(from.data(), to.data(), static_cast<i64>(to.size()),
                     checked<Byte>("dequantize", from, quantization, to));
}

}  // namespace

template <class T>
Quantization choose_quantization(float min, float max) {
  const auto [least, most] = detail::range_of(detail::element_of<T>());
  const auto chosen = fbgemm::ChooseQuantizationParams(min, max, least, most);
  return {chosen.scale, chosen.zero_point};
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
