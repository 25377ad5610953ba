// The untyped functions that Linear and Conv lower to.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "briskgemm/block_weights.h"
#include "briskgemm/layer_options.h"
#include "briskgemm/span.h"

namespace briskgemm::detail {

/// Saved layers hold these numbers.
enum class Element : std::uint8_t { kFloat = 0, kUint8 = 1, kInt8 = 2 };

template <class T>
constexpr Element element_of() {
  static_assert(
      std::is_same_v<T, float> || std::is_same_v<T, std::uint8_t> || std::is_same_v<T, std::int8_t>,
      "activations are float, std::uint8_t or std::int8_t");
  if (std::is_same_v<T, float>) return Element::kFloat;
  return std::is_signed_v<T> ? Element::kInt8 : Element::kUint8;
}

/// Which C++ class a layer belongs to.
struct LayerClass {
  bool conv;
  Element input;
  Element output;
};

struct LayerSource {
  std::variant<Span<const float>, Float16Weights, Bfloat16Weights, QuantizedWeights, BlockWeights,
               GgufWeights>
      weights;
  Span<const float> bias;
};

/// A Span of the layer's element type.
template <class Void>
struct Elements {
  template <class T>
  explicit Elements(Span<T> span) : data(span.data()), size(span.size()) {}

  Void* data;
  std::size_t size;
};

struct LayerCall {
  template <class In, class Out>
  LayerCall(Span<const In> from, const Span<const Out>* added, Span<Out> to, int id, int count)
      : input(from),
        residual(added != nullptr ? *added : Span<const Out>()),
        output(to),
        has_residual(added != nullptr),
        thread_id(id),
        num_threads(count) {}

  Elements<const void> input;
  Elements<const void> residual;
  Elements<void> output;
  bool has_residual;
  int thread_id;
  int num_threads;
};

struct Layer;

/// Has no move operations, so that no Linear or Conv is ever left empty.
class SharedLayer {
 public:
  explicit SharedLayer(std::shared_ptr<const Layer> layer) : layer_(std::move(layer)) {}
  SharedLayer(const SharedLayer&) = default;
  SharedLayer& operator=(const SharedLayer&) = default;
  ~SharedLayer() = default;

  const Layer& operator*() const { return *layer_; }

 private:
  std::shared_ptr<const Layer> layer_;
};

SharedLayer make_layer(LayerClass type, const LinearOptions& options, const LayerSource& source);
SharedLayer make_layer(LayerClass type, const ConvOptions& options, const LayerSource& source);

std::size_t layer_bytes(const Layer& layer);
std::vector<std::uint8_t> save_layer(const Layer& layer);
SharedLayer load_layer(LayerClass type, Span<const std::uint8_t> bytes);
SharedLayer view_layer(LayerClass type, Span<const std::uint8_t> bytes);

LinearOptions linear_options(const Layer& layer);
ConvOptions conv_options(const Layer& layer);
Dims conv_output_size(const Layer& layer, const Dims& image_size);
void read_weight_row(const Layer& layer, int row, Span<float> weights);

void check_gated(const Layer& gate, const Layer& up);

void run_linear(const Layer& layer, const LayerCall& call);
void run_gated(const Layer& gate, const Layer& up, const LayerCall& call);
void run_conv(const Layer& layer, const Dims& image_size, const LayerCall& call);

}  // namespace briskgemm::detail
