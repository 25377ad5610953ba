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
};

struct RequantizationParams {
  float real_multiplier;
  std::int32_t multiplier;                  ///< Unused.
  int right_shift;                          ///< Unused.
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
