// Whatever the bytes, opening them either throws std::invalid_argument or gives a layer that runs
// within its arrays and saves the same bytes.
#include <algorithm>
#include <cstdlib>
#include <optional>
#include <stdexcept>
#include <vector>

#include "base/numbers.h"
#include "briskgemm/conv.h"
#include "briskgemm/gated_linear.h"
#include "briskgemm/linear.h"
#include "briskgemm/saved_layers.h"
#include "layers/reseal.h"
#include "support/guarded_buffer.h"

namespace briskgemm::test {
namespace {

template <class In, class Out>
void run(const Linear<In, Out>& layer) {
  const LinearOptions options = layer.options();
  layer.run(GuardedBuffer<In>(2 * i64{options.in_features}),
            GuardedBuffer<Out>(2 * i64{options.out_features}));
  layer.read_row(options.out_features - 1, GuardedBuffer<float>(options.in_features));
  if constexpr (std::is_same_v<In, float>) {
    GatedLinear(layer, layer)
        .run(GuardedBuffer<In>(options.in_features), GuardedBuffer<Out>(options.out_features));
  }
}

template <class In, class Out>
void run(const Conv<In, Out>& layer) {
  const ConvOptions options = layer.options();
  const Dims size(std::vector<int>(options.kernel.size(), 4));
  i64 outputs = options.out_channels;
  try {
    for (const int side : layer.output_size(size)) outputs *= side;
  } catch (const std::invalid_argument&) {
    return;  // The image doesn't suit this layer.
  }
  if (outputs > 100000) return;
  layer.run(GuardedBuffer<In>(i64{options.in_channels} << (2 * size.size())), size,
            GuardedBuffer<Out>(outputs));
}

template <class Layer>
void open(Span<const u8> bytes) {
  std::optional<Layer> layer;
  try {
    layer = Layer::view(bytes);
  } catch (const std::invalid_argument&) {
    return;
  }
  if (!std::ranges::equal(layer->save(), bytes)) std::abort();
  run(*layer);
}

// The parts must fill the bytes exactly.
void split(Span<const u8> bytes) {
  const u8* next = bytes.data();
  try {
    for (const Span<const u8> layer : split_saved_layers(bytes)) {
      if (layer.data() != next || layer.empty()) std::abort();
      next = layer.end();
    }
  } catch (const std::invalid_argument&) {
    return;
  }
  if (next != bytes.end()) std::abort();
}

void open_as_each_class(Span<const u8> input) {
  const GuardedBuffer<u8> bytes(input.size());
  std::copy(input.begin(), input.end(), bytes.begin());
  split(bytes);
  reseal(bytes);
  bytes.make_read_only();
  open<Linear<float>>(bytes);
  open<Linear<i8, u8>>(bytes);
  open<Conv<u8, i8>>(bytes);
  open<Conv<i8, float>>(bytes);
}

}  // namespace
}  // namespace briskgemm::test

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  briskgemm::test::open_as_each_class({data, size});
  return 0;
}
