// Affine quantization: real = scale * (quantized - zero_point).
//
// T is uint8_t, int8_t, uint16_t, int16_t or int32_t. Scalar and array forms give the same bits, on
// every CPU. An array form does one thread id's share, as fbgemmPartition1D cuts it; `dst` may be
// `src` where their elements have the same size. Bad arguments throw std::invalid_argument before
// anything is written.
#pragma once

#include <cstdint>
#include <type_traits>

#include "fbgemm/FbgemmBuild.h"
#include "fbgemm/FusedRowwise.h"
#include "fbgemm/Utils.h"
#include "fbgemm/detail/quantize.h"

namespace fbgemm {
inline namespace brisk {

struct TensorQuantizationParams {
  float scale;
  std::int32_t zero_point;
  int precision;  ///< The bits that a quantized value may use, from 1 to all of T's.

  /// What 0 and 2^precision - 1 stand for.
  FBGEMM_API float Min() const;
  FBGEMM_API float Max() const;
};

struct RequantizationParams {
  float real_multiplier;    ///< For Requantize.
  std::int32_t multiplier;  ///< For RequantizeFixedPoint, as is `right_shift`.
  int right_shift;
  TensorQuantizationParams target_qparams;  ///< Its scale is unused.
};

}  // namespace brisk
}  // namespace fbgemm

namespace briskgemm::detail {

template <typename T>
QuantizeParams lower(const fbgemm::TensorQuantizationParams& params) {
  return {params.scale, params.zero_point, params.precision, integer_type<T>()};
}

template <typename T>
QuantizeParams lower(const fbgemm::RequantizationParams& params) {
  return {params.real_multiplier, params.target_qparams.zero_point, params.target_qparams.precision,
          integer_type<T>()};
}

}  // namespace briskgemm::detail

namespace fbgemm {
inline namespace brisk {

/// zero_point + round(src * (1.0f / scale)), with ties to even, clamped to `result_precision` bits.
/// Infinities clamp to their own side, and NaN gives the lowest value. Both `scale` and its
/// reciprocal must be finite.
template <typename T>
T Quantize(float src, std::int32_t zero_point, float scale, int result_precision,
           bool result_is_signed = std::is_signed_v<T>) {
  auto how =
      briskgemm::detail::lower<T>(TensorQuantizationParams{scale, zero_point, result_precision});
  how.type.is_signed = result_is_signed;
  return static_cast<T>(briskgemm::detail::quantize(src, how));
}

template <typename T>
T Quantize(float src, const TensorQuantizationParams& qparams) {
  return Quantize<T>(src, qparams.zero_point, qparams.scale, qparams.precision);
}

template <typename T>
void Quantize(const float* src, T* dst, std::int64_t len, const TensorQuantizationParams& qparams,
              int thread_id = 0, int num_threads = 1) {
  briskgemm::detail::quantize({src, dst, len, thread_id, num_threads},
                              briskgemm::detail::lower<T>(qparams));
}

/// scale * float(src - zero_point), with an exact difference. The precision is unused.
template <typename T>
float Dequantize(T src, const TensorQuantizationParams& qparams) {
  return briskgemm::detail::dequantize(src, {qparams.scale, qparams.zero_point, 0, {}});
}

template <typename T>
void Dequantize(const T* src, float* dst, std::int64_t len, const TensorQuantizationParams& qparams,
                int thread_id = 0, int num_threads = 1) {
  briskgemm::detail::dequantize(
      {src, dst, len, thread_id, num_threads},
      {qparams.scale, qparams.zero_point, 0, briskgemm::detail::integer_type<T>()});
}

/// Dequantize(Quantize(src)).
template <typename T>
float FusedQuantizeDequantize(float src, const TensorQuantizationParams& qparams) {
  return Dequantize<T>(Quantize<T>(src, qparams), qparams);
}

/// The last argument, `noise_ratio`, has no effect.
template <typename T>
void FusedQuantizeDequantize(const float* src, float* dst, std::int64_t len,
                             const TensorQuantizationParams& qparams, int thread_id = 0,
                             int num_threads = 1, float /*noise_ratio*/ = 0.0F) {
  briskgemm::detail::quantize_and_dequantize({src, dst, len, thread_id, num_threads},
                                             briskgemm::detail::lower<T>(qparams));
}

/// Quantizes a K x C x X tensor (K x X x C with layout_t::KXC) to all of T's bits. Channel c uses
/// entry c / (C / G) of `scales` and `zero_points`; G must divide C.
template <typename T, layout_t LAYOUT = layout_t::KCX>
void QuantizeGroupwise(const float* src, int K, int C, int X, int G, const float* scales,
                       const std::int32_t* zero_points, T* dst) {
  briskgemm::detail::quantize_groupwise(src, K, C, X, G, LAYOUT == layout_t::KXC, scales,
                                        zero_points, dst, briskgemm::detail::integer_type<T>());
}

/// zero_point + round(float(src) * real_multiplier), with ties to even, clamped to the target's
/// precision. The multiplier must be finite.
template <typename T>
T Requantize(std::int32_t src, const RequantizationParams& params) {
  return static_cast<T>(briskgemm::detail::requantize(src, briskgemm::detail::lower<T>(params)));
}

template <typename T>
void Requantize(const std::int32_t* src, T* dst, std::int64_t len,
                const RequantizationParams& params, int thread_id = 0, int num_threads = 1) {
  briskgemm::detail::requantize({src, dst, len, thread_id, num_threads},
                                briskgemm::detail::lower<T>(params));
}

/// The same from its parts. Refuses a precision and signedness whose range T can't hold.
template <typename T>
T Requantize(std::int32_t src, std::int32_t zero_point, float multiplier, int result_precision,
             bool result_is_signed = false) {
  briskgemm::detail::checked_bounds<T>("Requantize", result_precision, result_is_signed);
  return static_cast<T>(briskgemm::detail::requantize(
      src, {multiplier, zero_point, result_precision, {sizeof(T), result_is_signed}}));
}

/// Limits `src` to `precision` bits; NaN gives the lowest value. Refuses a range that T2 can't
/// hold.
template <typename T1, typename T2 = std::uint8_t>
T2 clamp(T1 src, int precision, bool is_signed = false) {
  return briskgemm::detail::clamp_to<T2>("clamp", src, precision, is_signed);
}

/// Writes `real_multiplier`, whose magnitude is below 2^31, as quantized_multiplier /
/// 2^right_shift. A precision p below 32 rounds the multiplier to its upper p bits and, as in
/// FBGEMM, leaves the shift alone: it then applies to quantized_multiplier << (32 - p).
FBGEMM_API void ChooseRequantizationMultiplier(float real_multiplier,
                                               std::int32_t* quantized_multiplier, int* right_shift,
                                               int requantization_multiplier_precision = 32);

/// a * b / 2^right_shift, rounded to nearest with ties up. 64 bits hold every result.
inline std::int64_t SaturatingRoundingMulWithShift(std::int32_t a, std::int32_t b,
                                                   int right_shift) {
  if (right_shift < 0)
    briskgemm::detail::refuse_shift("SaturatingRoundingMulWithShift", right_shift);
  return briskgemm::detail::multiply_and_shift(a, b, right_shift);
}

/// zero_point + SaturatingRoundingMulWithShift(src, multiplier, right_shift), clamped.
template <typename T>
T Requantize(std::int32_t src, std::int32_t zero_point, std::int32_t multiplier, int right_shift,
             int result_precision, bool result_is_signed = false) {
  const std::int64_t step =
      zero_point + SaturatingRoundingMulWithShift(src, multiplier, right_shift);
  return briskgemm::detail::clamp_to<T>("Requantize", step, result_precision, result_is_signed);
}

/// The same with the numbers of `params`, and signed if T is.
template <typename T>
T RequantizeFixedPoint(std::int32_t src, const RequantizationParams& params) {
  return Requantize<T>(src, params.target_qparams.zero_point, params.multiplier, params.right_shift,
                       params.target_qparams.precision, std::is_signed_v<T>);
}

template <typename T>
void RequantizeFixedPoint(const std::int32_t* src, T* dst, std::int64_t len,
                          const RequantizationParams& params, int thread_id = 0,
                          int num_threads = 1) {
  briskgemm::detail::requantize_fixed_point({src, dst, len, thread_id, num_threads},
                                            briskgemm::detail::lower<T>(params), params.multiplier,
                                            params.right_shift);
}

/// The least and greatest of `len` values, where -0 is less than +0. Both are 0 if len <= 0, and
/// both are NaN if any value is.
FBGEMM_API void FindMinMax(const float* m, float* min, float* max, std::int64_t len);

/// Parameters that map [min, max], widened to include 0, onto [qmin, qmax]. The scale is at least
/// 6.1e-5, and the precision is the fewest bits that hold qmin and qmax. `preserve_sparsity` makes
/// a range around 0 symmetric. (+inf, -inf), from an observer that has seen nothing, counts as
/// (0, 0). Refuses other bounds that are not finite, min > max and qmin >= qmax.
FBGEMM_API TensorQuantizationParams ChooseQuantizationParams(float min, float max,
                                                             std::int32_t qmin, std::int32_t qmax,
                                                             bool preserve_sparsity = false,
                                                             bool force_scale_power_of_two = false);

}  // namespace brisk
}  // namespace fbgemm
