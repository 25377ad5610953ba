// FBGEMM's direct entry points to depthwise convolution. They run the same code as fbgemmConv.
#pragma once

#include <cstdint>

#include "fbgemm/ConvUtils.h"
#include "fbgemm/OutputStages.h"
#include "fbgemm/PackConv.h"
#include "fbgemm/detail/calls.h"

namespace fbgemm {
inline namespace brisk {

/// Output channel j reads input channel j / (OC / IC), which is also its entry at GROUP
/// granularity. The other arrays are as in ReQuantizeOutput. A null `col_offsets` says that
/// `bias` already holds its term; padding still reads as `A_zero_point`.
template <QuantizationGranularity Q_GRAN, typename BIAS_TYPE = std::int32_t>
void depthwise_3d_same_pad(const conv_param_t<3>& conv_p, std::int32_t A_zero_point,
                           const std::uint8_t* A, const std::int32_t* B_zero_point,
                           const PackedDepthWiseConvMatrix& Bp, const float* C_multiplier,
                           std::int32_t C_zero_point, std::uint8_t* C,
                           const std::int32_t* col_offsets, const BIAS_TYPE* bias,
                           bool fuse_relu = false, const float* act_times_w_scale = nullptr,
                           int thread_id = 0, int num_threads = 1) {
  namespace detail = briskgemm::detail;
  constexpr const char* kWhere = "depthwise_same_pad";
  const detail::ConvShape shape = conv_p.runnable_shape(kWhere);
  DoNothing<> end;
  const ReQuantizeOutput<false, Q_GRAN, BIAS_TYPE> stage(
      end, C_multiplier, C_zero_point, col_offsets != nullptr ? A_zero_point : 0, B_zero_point,
      nullptr, col_offsets, bias, conv_p.OC, conv_p.G, act_times_w_scale);
  stage.check_own(conv_p.OC);
  detail::LoweredStages stages{
      stage.epilogue(), C, static_cast<std::uint32_t>(conv_p.OC), C, 1, nullptr, nullptr, false};
  if (fuse_relu) stages.epilogue.min = static_cast<float>(C_zero_point);
  detail::run_depthwise({kWhere, shape, A, A_zero_point, Bp.weights()}, stages, thread_id,
                        num_threads);
}

/// The same for a square kernel of 9, 25 or 49 taps, padded by half its side. Throws
/// std::logic_error for another count.
template <QuantizationGranularity Q_GRAN, typename BIAS_TYPE = std::int32_t>
void depthwise_2d_same_pad(int N, int H, int W, int IC, int OC, int stride_h, int stride_w,
                           std::int32_t A_zero_point, const std::uint8_t* A,
                           const std::int32_t* B_zero_point, const PackedDepthWiseConvMatrix& Bp,
                           const float* C_multiplier, std::int32_t C_zero_point, std::uint8_t* C,
                           const std::int32_t* col_offsets, const BIAS_TYPE* bias,
                           bool fuse_relu = false, const float* act_times_w_scale = nullptr,
                           int thread_id = 0, int num_threads = 1) {
  const int side = briskgemm::detail::depthwise_side(Bp.GetKernelProduct()), pad = side / 2;
  const conv_param_t<3> shape(N, IC, OC, {1, H, W}, IC == 0 ? 1 : IC, {1, side, side},
                              {1, stride_h, stride_w}, {0, pad, pad, 0, pad, pad});
  depthwise_3d_same_pad<Q_GRAN, BIAS_TYPE>(shape, A_zero_point, A, B_zero_point, Bp, C_multiplier,
                                           C_zero_point, C, col_offsets, bias, fuse_relu,
                                           act_times_w_scale, thread_id, num_threads);
}

}  // namespace brisk
}  // namespace fbgemm
