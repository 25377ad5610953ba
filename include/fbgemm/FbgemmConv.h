// Convolution in one, two and three dimensions. Images are N, (T,) H, W, C.
#pragma once

#include <cstdint>
#include <type_traits>

#include "fbgemm/ConvUtils.h"
#include "fbgemm/PackConv.h"
#include "fbgemm/detail/calls.h"
#include "fbgemm/detail/lower_stage.h"

namespace briskgemm::detail {

/// The B zero point term is always the engine's to apply, since only it sees the patches.
template <class Stage>
void convolve(const ConvCall& conv, typename Stage::outType* out, std::int32_t* out_buffer,
              const Stage& stage, int thread_id, int num_threads) {
  constexpr bool kIsSubclass = kIsRequantizer<Stage> && !kIsFused<Stage>;
  if constexpr (kIsSubclass) {
    // Its own `f` might subtract that term again.
    if (stage.getRowOffsets() != nullptr) {
      if constexpr (std::is_copy_constructible_v<Stage>) {
        Stage without_rows = stage;
        without_rows.setRowOffsets(nullptr);
        return convolve(conv, out, out_buffer, without_rows, thread_id, num_threads);
      }
      refuse(conv.where, "row_offsets must be null in a stage that cannot be copied");
    }
  }
  const ConvShape& shape = conv.shape;
  check_stage(stage, static_cast<int>(shape.output_pixels()), shape.out_channels, shape.depth(),
              shape.groups);
  const StageCall<Stage, typename Stage::outType> call{
      stage, out, out_buffer, static_cast<std::uint32_t>(shape.out_channels)};
  LoweredStages stages = call.lower();
  if constexpr (kIsSubclass) {
    check_unfused(stage, nullptr, {}, shape.out_channels);
    stages.epilogue = stage.zero_point_term();
  }
  run_int8_conv(conv, stages, thread_id, num_threads);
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
  constexpr const char* kWhere = "fbgemmConv";
  const detail::ConvShape shape = conv_p.runnable_shape(kWhere);
  detail::check_blocking(kWhere, blocking_params);
  detail::check_packed_for(packed_weights.weights(), shape);
  std::int32_t padding = 0;
  if constexpr (detail::kIsRequantizer<processOutputType>) padding = outProcess.getAZeroPoint();
  detail::convolve({kWhere, shape, activations, padding, packed_weights.weights()}, out, outBuffer,
                   outProcess, thread_id, num_threads);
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
/// and may be null.
template <typename packed_W, typename outType, bool FUSE_RELU, QuantizationGranularity Q_GRAN,
          int SPATIAL_DIM = 2, typename BIAS_TYPE = std::int32_t>
void fbgemmGroupwiseConv(const conv_param_t<SPATIAL_DIM>& conv_param,
                         const std::uint8_t* activations, std::int32_t a_zero_point,
                         [[maybe_unused]] const std::int32_t* rowOffsetBuf,
                         const packed_W& packed_weights, outType* out, std::int32_t* outBuffer,
                         const ReQuantizeOutput<FUSE_RELU, Q_GRAN, BIAS_TYPE>& outProcess,
                         int thread_id, int num_threads) {
  namespace detail = briskgemm::detail;
  constexpr const char* kWhere = "fbgemmGroupwiseConv";
  const detail::ConvShape shape = conv_param.runnable_shape(kWhere);
  detail::check_weights_fit(packed_weights.weights(), shape);
  detail::check_zero_point(kWhere, outProcess.epilogue(),
                           detail::padding_zero_point("a_zero_point", shape, a_zero_point));
  detail::convolve({kWhere, shape, activations, a_zero_point, packed_weights.weights()}, out,
                   outBuffer, outProcess, thread_id, num_threads);
}

}  // namespace brisk
}  // namespace fbgemm
