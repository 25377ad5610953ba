// Convolution in one, two and three dimensions. Images are N, (T,) H, W, C.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <type_traits>

#include "briskgemm/detail/int8_conv.h"
#include "fbgemm/ConvUtils.h"
#include "fbgemm/PackConv.h"
#include "fbgemm/detail/lower_stage.h"

namespace briskgemm::detail {

/// The B zero point term is always the engine's to apply, since only it sees the patches.
template <class Stage>
void convolve(const char* where, const ConvShape& shape, const std::uint8_t* input,
              std::int32_t padding, const ConvWeights& weights, typename Stage::outType* out,
              std::int32_t* out_buffer, const Stage& stage, bool applies_b_zero_points,
              int thread_id, int num_threads) {
  if constexpr (kIsRequantizer<Stage> && !kIsFused<Stage>) {
    if (stage.getRowOffsets() != nullptr) {
      if constexpr (std::is_copy_constructible_v<Stage>) {
        Stage without_rows = stage;
        without_rows.setRowOffsets(nullptr);
        return convolve(where, shape, input, padding, weights, out, out_buffer, without_rows,
                        applies_b_zero_points, thread_id, num_threads);
      }
      refuse(where, "row_offsets must be null in a stage that cannot be copied");
    }
  }
  shape.check_runnable(where);
  check_stage(stage, static_cast<int>(shape.output_pixels()), shape.out_channels, shape.depth(),
              shape.groups);
  const StageCall<Stage, typename Stage::outType> call{stage, out, out_buffer, shape.out_channels};
  Int8Conv conv{shape, input, false, padding, &weights, call.destination(), where};
  if constexpr (kIsRequantizer<Stage> && !kIsFused<Stage>)
    conv.to.epilogue = stage.zero_point_term();
  if (!applies_b_zero_points) conv.to.epilogue.b_zero_points = nullptr;
  run_int8_conv(conv, thread_id, num_threads);
}

}  // namespace briskgemm::detail

namespace fbgemm {
inline namespace brisk {

/// Computes one thread id's share of a convolution, and returns 0.
///
/// `outProcess` is a requantizer or derives from one; its A zero point is the padding, and its row
/// offsets are not read. Or it is memCopy, for the raw sums of an image padded with 0. Throws
/// std::logic_error if more than the batch and image size differ from packing time.
template <typename processOutputType, int SPATIAL_DIM = 2, typename ACC_T = std::int32_t>
int fbgemmConv(const conv_param_t<SPATIAL_DIM>& conv_p, const std::uint8_t* activations,
               const PackWeightsForConv<SPATIAL_DIM, std::int8_t, ACC_T>& packed_weights,
               typename processOutputType::outType* out, std::int32_t* outBuffer,
               const processOutputType& outProcess, int thread_id, int num_threads,
               const BlockingFactors* blocking_params = nullptr) {
  namespace detail = briskgemm::detail;
  static_assert(detail::kIsRequantizer<processOutputType> || detail::kIsFused<processOutputType> ||
                    detail::kIsDoNothing<processOutputType>,
                "fbgemmConv takes its zero points from a first stage that is a requantizer or "
                "derives from one; for other stages use PackAWithIm2Col");
  const detail::ConvShape shape = conv_p.shape();
  detail::check_blocking("fbgemmConv", blocking_params);
  detail::check_packed_for(packed_weights.weights(), shape);
  std::int32_t padding = 0;
  if constexpr (detail::kIsRequantizer<processOutputType>) padding = outProcess.getAZeroPoint();
  detail::convolve("fbgemmConv", shape, activations, padding, packed_weights.weights(), out,
                   outBuffer, outProcess, true, thread_id, num_threads);
  return 0;
}

/// The kind of loop that a convolution runs on: `pointwise`, `depthwise`, `groupwise`, or `im2col`
/// for the dense loop over taps, which builds no such matrix.
template <int SPATIAL_DIM = 2, typename ACC_T = std::int32_t>
optimized_conv_t ConvFastPath(const conv_param_t<SPATIAL_DIM>& conv_p) {
  return briskgemm::detail::conv_path(conv_p.shape());
}

template <int SPATIAL_DIM>
bool fbgemmOptimizedGConv(const conv_param_t<SPATIAL_DIM>& conv_p) {
  return ConvFastPath(conv_p) == optimized_conv_t::groupwise;
}

/// The size that FBGEMM asks of `rowOffsetBuf`.
template <int SPATIAL_DIM = 2>
int rowOffsetBufferSizeGConv(const conv_param_t<SPATIAL_DIM>& conv_param) {
  return briskgemm::detail::row_offset_count(conv_param.shape());
}

/// fbgemmConv, for any geometry, with `a_zero_point` as the padding. `rowOffsetBuf` is not touched,
/// but a null one drops the B zero point term.
template <typename packed_W, typename outType, bool FUSE_RELU, QuantizationGranularity Q_GRAN,
          int SPATIAL_DIM = 2, typename BIAS_TYPE = std::int32_t>
void fbgemmGroupwiseConv(const conv_param_t<SPATIAL_DIM>& conv_param,
                         const std::uint8_t* activations, std::int32_t a_zero_point,
                         const std::int32_t* rowOffsetBuf, const packed_W& packed_weights,
                         outType* out, std::int32_t* outBuffer,
                         const ReQuantizeOutput<FUSE_RELU, Q_GRAN, BIAS_TYPE>& outProcess,
                         int thread_id, int num_threads) {
  briskgemm::detail::convolve("fbgemmGroupwiseConv", conv_param.shape(), activations, a_zero_point,
                              packed_weights.weights(), out, outBuffer, outProcess,
                              rowOffsetBuf != nullptr, thread_id, num_threads);
}

}  // namespace brisk
}  // namespace fbgemm
