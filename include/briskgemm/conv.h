#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "briskgemm/detail/layer.h"
#include "briskgemm/layer_options.h"
#include "briskgemm/span.h"

namespace briskgemm {

/// output = activation(convolution(input, weights) + bias + residual), statically quantized, in
/// one, two or three dimensions. Images are channels-last: N, (T,) (H,) W, C.
///
/// `In` is std::uint8_t or std::int8_t, and `Out` is either of those or float. One layer serves any
/// batch and image size. Sharing, errors, threads and saving are as for Linear.
template <class In = std::uint8_t, class Out = In>
class Conv {
  static_assert(!std::is_same_v<In, float>, "a Conv takes bytes; see briskgemm::quantize");

 public:
  /// `weights` is out_channels, the kernel's dimensions, in_channels / groups, also for a
  /// transposed convolution. `bias` has out_channels numbers or none. Both are copied.
  Conv(const ConvOptions& options, Span<const float> weights, Span<const float> bias = {})
      : layer_(detail::make_layer(kClass, options, {weights, bias})) {}
  Conv(const ConvOptions& options, Float16Weights weights, Span<const float> bias = {})
      : layer_(detail::make_layer(kClass, options, {weights, bias})) {}
  Conv(const ConvOptions& options, Bfloat16Weights weights, Span<const float> bias = {})
      : layer_(detail::make_layer(kClass, options, {weights, bias})) {}
  Conv(const ConvOptions& options, const QuantizedWeights& weights, Span<const float> bias = {})
      : layer_(detail::make_layer(kClass, options, {weights, bias})) {}

  /// The size of the image that one of `image_size` turns into.
  Dims output_size(const Dims& image_size) const {
    return detail::conv_output_size(*layer_, image_size);
  }

  /// Computes one thread id's share of `output`. `input` holds whole images of `image_size`,
  /// `output` as many of output_size(), and they don't overlap.
  void run(Span<const In> input, const Dims& image_size, Span<Out> output, int thread_id = 0,
           int num_threads = 1) const {
    const Span<const Out>* none = nullptr;
    detail::run_conv(*layer_, image_size, {input, none, output, thread_id, num_threads});
  }

  /// As run(), and adds `residual`, which has the size of `output` and may be `output` itself.
  void run_with_residual(Span<const In> input, const Dims& image_size, Span<const Out> residual,
                         Span<Out> output, int thread_id = 0, int num_threads = 1) const {
    detail::run_conv(*layer_, image_size, {input, &residual, output, thread_id, num_threads});
  }

  /// With the defaults filled in.
  ConvOptions options() const { return detail::conv_options(*layer_); }

  std::size_t size_bytes() const { return detail::layer_bytes(*layer_); }
  std::vector<std::uint8_t> save() const { return detail::save_layer(*layer_); }
  static Conv load(Span<const std::uint8_t> bytes) {
    return Conv(detail::load_layer(kClass, bytes));
  }
  static Conv view(Span<const std::uint8_t> bytes) {
    return Conv(detail::view_layer(kClass, bytes));
  }
  static Conv view(std::vector<std::uint8_t>&& temporary) = delete;

 private:
  static constexpr detail::LayerClass kClass{true, detail::element_of<In>(),
                                             detail::element_of<Out>()};

  explicit Conv(const detail::SharedLayer& layer) : layer_(layer) {}

  detail::SharedLayer layer_;
};

}  // namespace briskgemm
