// Packed weights for fbgemmConv and for the direct entry points to convolution.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "briskgemm/detail/int8_conv.h"
#include "fbgemm/ConvUtils.h"
#include "fbgemm/FbgemmI8DirectconvAvx2.h"
#include "fbgemm/detail/arguments.h"

namespace briskgemm::detail {

/// Holds weights that never change. A move copies, so the object that was moved from still works.
class SharedConvWeights {
 public:
  explicit SharedConvWeights(std::shared_ptr<const ConvWeights> weights)
      : weights_(std::move(weights)) {}
  SharedConvWeights(const SharedConvWeights&) = default;
  SharedConvWeights& operator=(const SharedConvWeights&) = default;
  ~SharedConvWeights() = default;

  const ConvWeights& operator*() const { return *weights_; }

  /// Why a convolution of this shape would refuse the weights, or nothing.
  std::string mismatch(const ConvShape& shape) const;

 private:
  std::shared_ptr<const ConvWeights> weights_;
};

}  // namespace briskgemm::detail

namespace fbgemm {
inline namespace brisk {

/// Packed convolution weights, for any batch and image size. Threads may share them.
template <int SPATIAL_DIM = 2, typename T = std::int8_t, typename accT = std::int32_t>
class PackWeightsForConv {
  static_assert(std::is_same_v<T, std::int8_t>, "weights are int8_t");

 public:
  using inpType = T;
  using accType = accT;

  /// `sdata` is G, OC/G, (T,) R, S, IC/G, also for a transposed convolution. It may then be freed.
  PackWeightsForConv(const conv_param_t<SPATIAL_DIM>& conv_param, const T* sdata,
                     const BlockingFactors* params = nullptr)
      : conv_param_(conv_param), weights_(pack(conv_param, sdata, params)) {}

  int inputChannels() const { return conv_param_.IC; }
  int outputChannels() const { return conv_param_.OC; }
  int groups() const { return conv_param_.G; }
  std::array<int, SPATIAL_DIM> kernelDims() const { return conv_param_.K; }

  /// Whether fbgemmConv takes these weights for `conv_p`: only the batch and image size may differ.
  bool isPackingCompliant(const conv_param_t<SPATIAL_DIM>& conv_p) const {
    return mismatchingParams(conv_p).empty();
  }
  /// Describes the difference, or is empty if there is none.
  std::string mismatchingParams(const conv_param_t<SPATIAL_DIM>& conv_p) const {
    return weights_.mismatch(conv_p.shape());
  }

  /// Always null, since ConvFastPath never gives `directconv`.
  std::shared_ptr<PackedDirectConvMatrix> getPackedWForDirectconv() const { return nullptr; }

  /// Writes the weights back as the constructor took them.
  void unpack(T* origin_buf) const {
    briskgemm::detail::unpack_conv_weights(*weights_, origin_buf);
  }

  const briskgemm::detail::ConvWeights& weights() const { return *weights_; }

 private:
  static auto pack(const conv_param_t<SPATIAL_DIM>& conv_param, const T* sdata,
                   const BlockingFactors* params) {
    briskgemm::detail::check_blocking("PackWeightsForConv", params);
    return briskgemm::detail::pack_conv_weights(conv_param.shape(), sdata);
  }

  conv_param_t<SPATIAL_DIM> conv_param_;
  briskgemm::detail::SharedConvWeights weights_;
};

/// Weights for fbgemmGroupwiseConv.
template <typename T, typename accT = std::int32_t, int SPATIAL_DIM = 2>
class PackWeightMatrixForGConv {
  static_assert(std::is_same_v<T, std::int8_t>, "weights are int8_t");

 public:
  using inpType = T;
  using accType = accT;

  /// `sdata` is G, OC/G, (T,) R, S, IC/G with `Transpose`, else G, (T,) R, S, IC/G, OC/G. The
  /// object always has its own storage, so `pdata` is not used.
  PackWeightMatrixForGConv(matrix_op_t trans, const conv_param_t<SPATIAL_DIM>& conv_param,
                           const T* sdata, [[maybe_unused]] T* pdata = nullptr)
      : channels_last_(trans == matrix_op_t::NoTranspose),
        weights_(channels_last_ ? briskgemm::detail::pack_channels_last(conv_param.shape(), sdata)
                                : briskgemm::detail::pack_conv_weights(conv_param.shape(), sdata)) {
  }

  void unpack(T* origin_buf) const {
    if (channels_last_) {
      briskgemm::detail::unpack_channels_last(*weights_, origin_buf);
    } else {
      briskgemm::detail::unpack_conv_weights(*weights_, origin_buf);
    }
  }

  const briskgemm::detail::ConvWeights& weights() const { return *weights_; }

 private:
  bool channels_last_;
  briskgemm::detail::SharedConvWeights weights_;
};

class PackedDepthWiseConvMatrix {
 public:
  /// `smat` is OC x kernel_prod.
  PackedDepthWiseConvMatrix(int OC, int kernel_prod, const std::int8_t* smat)
      : taps_(kernel_prod), weights_(briskgemm::detail::pack_depthwise(OC, kernel_prod, smat)) {}

  int GetKernelProduct() const { return taps_; }
  void unpack(std::int8_t* unpacked_data) const {
    briskgemm::detail::unpack_conv_weights(*weights_, unpacked_data);
  }

  const briskgemm::detail::ConvWeights& weights() const { return *weights_; }

 private:
  int taps_;
  briskgemm::detail::SharedConvWeights weights_;
};

}  // namespace brisk
}  // namespace fbgemm
