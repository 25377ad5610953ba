// Checks the arrays of a call and hands it to the engine.
#include <array>
#include <limits>

#include "base/check.h"
#include "base/overlap.h"
#include "engine/conv/conv.h"
#include "engine/product.h"
#include "layers/layer.h"

namespace briskgemm::detail {
namespace {

i64 bytes_of(u64 count, Element element) {
  return static_cast<i64>(element == Element::kFloat ? 4 * count : count);
}

// How many `items`, of `item_size` elements each, the input holds.
int count_items(const char* where, const char* items, const LayerCall& call, u64 item_size) {
  if (call.input.size == item_size) return 1;  // A small call notices a division.
  const u64 count = call.input.size / item_size;
  if (count * item_size != call.input.size) {
    fail(where, ": input has ", call.input.size, " elements, but must hold whole ", items, " of ",
         item_size);
  }
  if (count > std::numeric_limits<int>::max()) {
    fail(where, ": input has ", count, " ", items, ", which is more than an int can count");
  }
  return static_cast<int>(count);
}

void check_residual(const char* where, const LayerSpec& spec, const LayerCall& call) {
  if (spec.output_type() != Element::kFloat && spec.residual.scale == 0) {
    fail(where, ": a residual of bytes needs the option `residual`, which was not given");
  }
  if (call.residual.size != call.output.size) {
    fail(where, ": residual has ", call.residual.size, " elements, but output has ",
         call.output.size);
  }
  if (call.output.size == 0) return;
  check_not_null(where, "residual", call.residual.data);
  const i64 bytes = bytes_of(call.output.size, spec.output_type());
  if (call.residual.data != call.output.data &&
      overlap(call.residual.data, bytes, call.output.data, bytes)) {
    fail(where, ": residual overlaps output without being the same array");
  }
}

// Returns whether there is anything to compute.
[[gnu::always_inline]] inline bool check_call(const char* where, const LayerSpec& spec,
                                              const LayerCall& call, i64 output_rows) {
  check_thread(where, call.thread_id, call.num_threads);
  const u64 output_size = output_rows * spec.out_channels;
  if (call.output.size != output_size) {
    fail(where, ": output has ", call.output.size, " elements, but this input gives ", output_size);
  }
  if (call.has_residual) check_residual(where, spec, call);
  if (output_size == 0) return false;
  check_not_null(where, "input", call.input.data);
  check_not_null(where, "output", call.output.data);
  if (overlap(call.input.data, bytes_of(call.input.size, spec.input_type()), call.output.data,
              bytes_of(output_size, spec.output_type()))) {
    fail(where, ": input overlaps output");
  }
  return true;
}

Destination destination(const Layer& layer, const LayerCall& call) {
  return {.epilogue = &layer.epilogue.plain(),
          .c = call.output.data,
          .ldc = layer.image.spec.out_channels,
          .residual = call.residual.data,
          .lowered = &layer.epilogue.lowered(),
          .kept = &layer.kept};
}

[[gnu::always_inline]] inline void run_rows(const char* where, const Layer& layer, const Gate* gate,
                                            const LayerCall& call) {
  const LayerSpec& spec = layer.image.spec;
  const int rows = count_items(where, "rows", call, spec.in_channels);
  if (!check_call(where, spec, call, rows)) return;
  const Activations a{.kind = layer.input_kind,
                      .data = call.input.data,
                      .rows = rows,
                      .columns = spec.in_channels,
                      .ld = spec.in_channels};
  run_product({.a = a, .b = layer.weights, .to = destination(layer, call), .gate = gate},
              call.thread_id, call.num_threads);
}

// For one image.
ConvShape shape_for(const char* where, const Layer& layer, const Dims& image_size) {
  const int dimensions = layer.image.spec.dimensions;
  if (image_size.size() != dimensions) {
    fail(where, ": image_size has ", image_size.size(), " numbers, but kernel has ", dimensions);
  }
  ConvShape shape = layer.shape;
  shape.batch = 1;
  for (int d = 0; d < dimensions; ++d) {
    check_at_least(where, "image_size", image_size[d], 1);
    shape.axes[3 - dimensions + d].input = image_size[d];
  }
  shape.check_image(where);
  return shape;
}

}  // namespace

void run_linear(const Layer& layer, const LayerCall& call) {
  run_rows("Linear::run", layer, nullptr, call);
}

void run_gated(const Layer& gate, const Layer& up, const LayerCall& call) {
  const Gate second{
      .b = gate.weights, .epilogue = gate.epilogue.plain(), .lowered = gate.epilogue.lowered()};
  run_rows("GatedLinear::run", up, &second, call);
}

Dims conv_output_size(const Layer& layer, const Dims& image_size) {
  const ConvShape shape = shape_for("Conv::output_size", layer, image_size);
  std::array<int, 3> sizes{};
  for (int d = 0; d < 3; ++d) sizes[d] = static_cast<int>(shape.output_size(d));
  return Dims(Span<const int>(&sizes[3 - image_size.size()], image_size.size()));
}

void run_conv(const Layer& layer, const Dims& image_size, const LayerCall& call) {
  const char* where = "Conv::run";
  ConvShape shape = shape_for(where, layer, image_size);
  shape.batch = count_items(where, "images", call, shape.input_pixels() * shape.in_channels);
  const i64 pixels = shape.output_pixels();
  check_between(where, "the number of output pixels", pixels, 0, std::numeric_limits<int>::max());
  if (!check_call(where, layer.image.spec, call, pixels)) return;

  run_convolution({.shape = shape,
                   .input = call.input.data,
                   .signed_input = layer.image.spec.input_type() == Element::kInt8,
                   .padding = static_cast<u8>(layer.epilogue.plain().a_zero_point),
                   .weights = *layer.conv,
                   .to = destination(layer, call)},
                  call.thread_id, call.num_threads);
}

}  // namespace briskgemm::detail
