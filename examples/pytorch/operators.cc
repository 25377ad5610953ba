// Registers briskgemm::Linear and briskgemm::Conv as PyTorch operators.
#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/_empty_affine_quantized.h>
#include <ATen/ops/empty.h>
#include <torch/custom_class.h>
#include <torch/library.h>

#include "briskgemm/conv.h"
#include "briskgemm/linear.h"
#include "briskgemm/target.h"

namespace {

using at::Tensor;
using briskgemm::Activation;
using MaybeTensor = c10::optional<Tensor>;
using Pair = std::array<std::int64_t, 2>;
using ScaleAndZeroPoint = std::tuple<double, std::int64_t>;

template <class Layer>
struct Packed : torch::CustomClassHolder {
  explicit Packed(const Layer& packed) : layer(packed), options(packed.options()) {}
  Layer layer;
  decltype(layer.options()) options;
};
using PackedLinear = Packed<briskgemm::Linear<float>>;
using PackedConv = Packed<briskgemm::Conv<std::uint8_t>>;

// Both throw for a tensor of another type. The caller makes it dense.
briskgemm::Span<float> floats(const Tensor& tensor) {
  return {tensor.data_ptr<float>(), static_cast<std::size_t>(tensor.numel())};
}

briskgemm::Span<std::uint8_t> bytes(const Tensor& tensor, briskgemm::Quantization expected) {
  TORCH_CHECK(static_cast<float>(tensor.q_scale()) == expected.scale &&
                  tensor.q_zero_point() == expected.zero_point,
              "the layer was packed for scale ", expected.scale, " and zero point ",
              expected.zero_point, ", not ", tensor.q_scale(), " and ", tensor.q_zero_point());
  return {&tensor.data_ptr<c10::quint8>()->val_, static_cast<std::size_t>(tensor.numel())};
}

// Runs every thread id on PyTorch's pool.
template <class Share>
void in_parallel(const Share& share) {
  const int count = at::get_num_threads();
  at::parallel_for(0, count, 1, [&](std::int64_t first, std::int64_t end) {
    for (auto id = static_cast<int>(first); id < end; ++id) share(id, count);
  });
}

c10::intrusive_ptr<PackedLinear> pack_linear(const Tensor& weight, const Tensor& bias, bool gelu,
                                             std::int64_t weight_type) {
  TORCH_CHECK(weight.dim() == 2, "weight must be a matrix, not ", weight.sizes());
  return c10::make_intrusive<PackedLinear>(briskgemm::Linear<float>(
      {.in_features = c10::checked_convert<int>(weight.size(1), "int"),
       .out_features = c10::checked_convert<int>(weight.size(0), "int"),
       .weight_type =
           briskgemm::WeightType{c10::checked_convert<std::uint8_t>(weight_type, "byte")},
       .activation = gelu ? Activation::gelu() : Activation{}},
      floats(weight.contiguous()), floats(bias.contiguous())));
}

Tensor linear(const Tensor& input, const MaybeTensor& residual,
              const c10::intrusive_ptr<PackedLinear>& packed) {
  TORCH_CHECK(input.size(-1) == packed->options.in_features, "input is ", input.sizes(),
              ", but the layer takes rows of ", packed->options.in_features);
  at::DimVector sizes(input.sizes());
  sizes.back() = packed->options.out_features;
  Tensor output = at::empty(sizes, input.options());
  TORCH_CHECK(!residual || residual->sizes() == output.sizes(), "residual must be ",
              output.sizes());
  const Tensor from = input.contiguous();
  const Tensor added = residual ? residual->contiguous() : Tensor();
  in_parallel([&](int id, int count) {
    if (!residual) return packed->layer.run(floats(from), floats(output), id, count);
    packed->layer.run_with_residual(floats(from), floats(added), floats(output), id, count);
  });
  return output;
}

briskgemm::Dims dims(std::int64_t height, std::int64_t width) {
  return {c10::checked_convert<int>(height, "int"), c10::checked_convert<int>(width, "int")};
}

briskgemm::Quantization quantization(const ScaleAndZeroPoint& given) {
  return {static_cast<float>(std::get<0>(given)),
          c10::checked_convert<int>(std::get<1>(given), "int")};
}

c10::intrusive_ptr<PackedConv> pack_conv(const Tensor& weight, const Tensor& bias, Pair stride,
                                         Pair padding, Pair dilation, std::int64_t groups,
                                         double min, double max, ScaleAndZeroPoint input,
                                         ScaleAndZeroPoint residual, ScaleAndZeroPoint output) {
  return c10::make_intrusive<PackedConv>(briskgemm::Conv<std::uint8_t>(
      {.in_channels = c10::checked_convert<int>(weight.size(1) * groups, "int"),
       .out_channels = c10::checked_convert<int>(weight.size(0), "int"),
       .kernel = dims(weight.size(2), weight.size(3)),
       .stride = dims(stride[0], stride[1]),
       .padding = dims(padding[0], padding[1]),
       .dilation = dims(dilation[0], dilation[1]),
       .groups = static_cast<int>(groups),
       .activation = Activation::clamp(static_cast<float>(min), static_cast<float>(max)),
       .input = quantization(input),
       .output = quantization(output),
       .residual = quantization(residual)},
      floats(weight.contiguous(at::MemoryFormat::ChannelsLast)), floats(bias.contiguous())));
}

Tensor conv(const Tensor& input, const MaybeTensor& residual,
            const c10::intrusive_ptr<PackedConv>& packed) {
  constexpr auto kFormat = at::MemoryFormat::ChannelsLast;
  const briskgemm::ConvOptions& options = packed->options;
  TORCH_CHECK(input.dim() == 4 && input.size(1) == options.in_channels, "input is ", input.sizes(),
              ", but the layer takes images of ", options.in_channels, " channels");
  const briskgemm::Dims size = dims(input.size(2), input.size(3));
  const briskgemm::Dims out = packed->layer.output_size(size);
  Tensor output = at::_empty_affine_quantized({input.size(0), options.out_channels, out[0], out[1]},
                                              input.options(), options.output.scale,
                                              options.output.zero_point, kFormat);
  TORCH_CHECK(!residual || residual->sizes() == output.sizes(), "residual must be ",
              output.sizes());
  const Tensor dense = input.contiguous(kFormat);
  const Tensor added = residual ? residual->contiguous(kFormat) : Tensor();
  const auto from = bytes(dense, options.input);
  const auto to = bytes(output, options.output);
  in_parallel([&](int id, int count) {
    if (!residual) return packed->layer.run(from, size, to, id, count);
    packed->layer.run_with_residual(from, size, bytes(added, options.residual), to, id, count);
  });
  return output;
}

std::string target() { return briskgemm::target_name(briskgemm::active_path().target); }

}  // namespace

TORCH_LIBRARY(briskgemm, library) {
  library.class_<PackedLinear>("PackedLinear");
  library.class_<PackedConv>("PackedConv");
  library.def("pack_linear", pack_linear).def("linear", linear);
  library.def("pack_conv", pack_conv).def("conv", conv);
  library.def("target", target);
}
