#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "briskgemm/block_weights.h"
#include "briskgemm/detail/layer.h"
#include "briskgemm/layer_options.h"
#include "briskgemm/span.h"

namespace briskgemm {

class GatedLinear;

/// output = activation(input * weights^T + bias + residual), for any number of rows.
///
/// `Linear<float>` takes and gives floats; with integer weights it quantizes each row by itself.
/// With std::uint8_t or std::int8_t as `In` the layer is statically quantized, and `Out` is either
/// of those or float.
///
/// A layer never changes, so threads may share one, and copies share the packed weights. Every
/// member throws std::invalid_argument for a bad argument, before it writes anything.
template <class In = float, class Out = In>
class Linear {
  static_assert(!std::is_same_v<In, float> || std::is_same_v<Out, float>,
                "float input gives float output");

 public:
  /// `weights` has a row of in_features numbers for each output, and `bias` has out_features
  /// numbers or none. Both are copied.
  Linear(const LinearOptions& options, Span<const float> weights, Span<const float> bias = {})
      : layer_(detail::make_layer(kClass, options, {weights, bias})) {}
  Linear(const LinearOptions& options, Float16Weights weights, Span<const float> bias = {})
      : layer_(detail::make_layer(kClass, options, {weights, bias})) {}
  Linear(const LinearOptions& options, Bfloat16Weights weights, Span<const float> bias = {})
      : layer_(detail::make_layer(kClass, options, {weights, bias})) {}
  Linear(const LinearOptions& options, const QuantizedWeights& weights, Span<const float> bias = {})
      : layer_(detail::make_layer(kClass, options, {weights, bias})) {}

  /// For Linear<float>, with WeightType::kInt4Blocks or kInt8Blocks. The first takes
  /// BlockWeights; it is a template so that a bare {values, scales} means QuantizedWeights.
  template <class Blocks, class = std::enable_if_t<std::is_same_v<Blocks, BlockWeights>>>
  Linear(const LinearOptions& options, const Blocks& weights, Span<const float> bias = {})
      : layer_(detail::make_layer(kClass, options, {weights, bias})) {}
  Linear(const LinearOptions& options, GgufWeights weights, Span<const float> bias = {})
      : layer_(detail::make_layer(kClass, options, {weights, bias})) {}

  /// Computes one thread id's share of `output`; call it for every id, on any threads and in any
  /// order. `input` holds whole rows, `output` as many, and they don't overlap.
  void run(Span<const In> input, Span<Out> output, int thread_id = 0, int num_threads = 1) const {
    const Span<const Out>* none = nullptr;
    detail::run_linear(*layer_, {input, none, output, thread_id, num_threads});
  }

  /// As run(), and adds `residual`, which has the size of `output` and may be `output` itself.
  void run_with_residual(Span<const In> input, Span<const Out> residual, Span<Out> output,
                         int thread_id = 0, int num_threads = 1) const {
    detail::run_linear(*layer_, {input, &residual, output, thread_id, num_threads});
  }

  LinearOptions options() const { return detail::linear_options(*layer_); }

  /// The in_features weights of output `row`, as the layer has rounded them. With it, an output
  /// layer also serves as the embedding table that it is tied to.
  void read_row(int row, Span<float> weights) const {
    detail::read_weight_row(*layer_, row, weights);
  }

  /// The size of the packed weights and the bias, in memory and when saved.
  std::size_t size_bytes() const { return detail::layer_bytes(*layer_); }

  /// The whole layer, as the same bytes on every CPU.
  std::vector<std::uint8_t> save() const { return detail::save_layer(*layer_); }

  /// Copies what save() gave. Refuses damaged bytes, and a layer of another class.
  static Linear load(Span<const std::uint8_t> bytes) {
    return Linear(detail::load_layer(kClass, bytes));
  }

  /// As load(), but runs on the weights where they are, such as in a read-only mapping. `bytes`
  /// must outlive the layer and its copies. Its address is a multiple of 4; 64 is fastest.
  static Linear view(Span<const std::uint8_t> bytes) {
    return Linear(detail::view_layer(kClass, bytes));
  }
  static Linear view(std::vector<std::uint8_t>&& temporary) = delete;

 private:
  friend class GatedLinear;

  static constexpr detail::LayerClass kClass{false, detail::element_of<In>(),
                                             detail::element_of<Out>()};

  explicit Linear(const detail::SharedLayer& layer) : layer_(layer) {}

  detail::SharedLayer layer_;
};

}  // namespace briskgemm
