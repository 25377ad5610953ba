#pragma once

#include <array>
#include <string>

#include "briskgemm/detail/conv_shape.h"
#include "fbgemm/detail/arguments.h"

namespace fbgemm {
inline namespace brisk {

/// The geometry of a convolution in one, two or three dimensions. Images are N, (T,) H, W, C.
template <int SPATIAL_DIM = 2>
struct conv_param_t {
  static_assert(SPATIAL_DIM >= 1 && SPATIAL_DIM <= 3, "a convolution has 1, 2 or 3 dimensions");
  using Dims = std::array<int, SPATIAL_DIM>;
  using Pads = std::array<int, 2 * std::size_t{SPATIAL_DIM}>;

  int MB;  ///< Images in the batch.
  int IC;  ///< Input channels, over all groups.
  int OC;  ///< Output channels, over all groups.
  Dims IN_DIM;
  int G;   ///< Groups.
  Dims K;  ///< Kernel size.
  Dims stride;
  Pads pad;  ///< All leading pads, then all trailing ones: top, left, bottom, right.
  Dims dilation;
  Dims OUT_DIM{};
  Dims IN_DIMP{};   ///< Input size with padding.
  Dims output_pad;  ///< Added to the output size of a transposed convolution.
  bool transposed;

  /// Throws std::runtime_error unless `g` divides `ic` and `oc`, and std::invalid_argument for
  /// other nonsense. Whether the kernel fits the image is checked when the convolution runs.
  conv_param_t(int mb, int ic, int oc, Dims in_dim, int g, Dims k, Dims strd, Pads pd,
               Dims dilations = ones(), Dims otpt_pd = {}, bool is_transposed = false)
      : MB(mb),
        IC(ic),
        OC(oc),
        IN_DIM(in_dim),
        G(g),
        K(k),
        stride(strd),
        pad(pd),
        dilation(dilations),
        output_pad(otpt_pd),
        transposed(is_transposed) {
    const briskgemm::detail::ConvShape lowered = shape();
    lowered.check("conv_param_t");
    for (int d = 0; d < SPATIAL_DIM; ++d) {
      OUT_DIM[d] = static_cast<int>(lowered.output_size(3 - SPATIAL_DIM + d));
      IN_DIMP[d] = static_cast<int>(lowered.padded_size(3 - SPATIAL_DIM + d));
    }
    first_out_dim_ = OUT_DIM;
  }

  std::string toString() const { return shape().to_string(SPATIAL_DIM); }

  /// The same geometry in the engine's terms. OUT_DIM and IN_DIMP play no part.
  briskgemm::detail::ConvShape shape() const {
    briskgemm::detail::ConvShape lowered{MB, IC, OC, G, transposed, {}};
    for (int d = 0; d < SPATIAL_DIM; ++d) {
      lowered.axes[3 - SPATIAL_DIM + d] = {
          IN_DIM[d], K[d], stride[d], dilation[d], pad[d], pad[SPATIAL_DIM + d], output_pad[d]};
    }
    return lowered;
  }

  /// shape(), for a call. An OUT_DIM that the caller has changed says how large the output is, so
  /// it has to follow from the other fields.
  briskgemm::detail::ConvShape runnable_shape(const char* where) const {
    const briskgemm::detail::ConvShape lowered = shape();
    lowered.check_runnable(where);
    for (int d = 0; d < SPATIAL_DIM; ++d) {
      if (OUT_DIM[d] == first_out_dim_[d]) continue;
      briskgemm::detail::check_output_size(where, OUT_DIM[d],
                                           lowered.output_size(3 - SPATIAL_DIM + d));
    }
    return lowered;
  }

 private:
  Dims first_out_dim_{};

  static Dims ones() {
    Dims dims{};
    dims.fill(1);
    return dims;
  }
};

}  // namespace brisk
}  // namespace fbgemm
