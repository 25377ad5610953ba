// Registers briskgemm::Linear and briskgemm::Conv as PyTorch operators.
#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/_make_per_tensor_quantized_tensor.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/quantized_max_pool2d.h>
#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>
#include <torch/custom_class.h>
#include <torch/library.h>

#include <algorithm>

#include "briskgemm/conv.h"
#include "briskgemm/linear.h"
#include "briskgemm/target.h"

namespace {

using at::Tensor;
using briskgemm::Activation;
using c10::intrusive_ptr;
using MaybeTensor = c10::optional<Tensor>;
using Sizes = std::vector<std::int64_t>;
using ScaleAndZeroPoint = std::tuple<double, std::int64_t>;

int to_int(std::int64_t value) { return c10::checked_convert<int>(value, "int"); }

// Throws for a tensor of another type. The caller makes it dense.
template <class T>
briskgemm::Span<T> span(const Tensor& tensor) {
  if (!tensor.defined()) return {};
  return {tensor.data_ptr<T>(), static_cast<std::size_t>(tensor.numel())};
}

// Layers compute in FP32, whatever the model's float type.
Tensor dense_floats(const MaybeTensor& tensor) {
  if (!tensor) return {};
  TORCH_CHECK(tensor->is_floating_point(), "expected floats, not ", tensor->scalar_type());
  return tensor->to(at::kFloat).contiguous();
}

// Runs every thread id on PyTorch's pool.
template <class Share>
void in_parallel(const Share& share) {
  const int count = at::get_num_threads();
  at::parallel_for(0, count, 1, [&](std::int64_t first, std::int64_t end) {
    for (auto id = static_cast<int>(first); id < end; ++id) share(id, count);
  });
}

// The sizes of a layer's weights, as nn.Linear and nn.Conv2d have them.
Sizes weight_sizes(const briskgemm::LinearOptions& options) {
  return {options.out_features, options.in_features};
}

Sizes weight_sizes(const briskgemm::ConvOptions& options) {
  Sizes sizes = {options.out_channels, options.in_channels / options.groups};
  sizes.insert(sizes.end(), options.kernel.begin(), options.kernel.end());
  return sizes;
}

template <class Layer>
struct Packed : torch::CustomClassHolder {
  explicit Packed(const Layer& packed) : layer(packed), options(packed.options()) {}

  Tensor save() const {
    const std::vector<std::uint8_t> saved = layer.save();
    Tensor state = at::empty({static_cast<std::int64_t>(saved.size())}, at::kByte);
    std::copy(saved.begin(), saved.end(), state.data_ptr<std::uint8_t>());
    return state;
  }

  static intrusive_ptr<Packed> load(const Tensor& state) {
    return c10::make_intrusive<Packed>(Layer::load(span<std::uint8_t>(state.cpu().contiguous())));
  }

  // As load_state_dict does, this refuses weights of other sizes.
  intrusive_ptr<Packed> load_alike(const Tensor& state) const {
    intrusive_ptr<Packed> loaded = load(state);
    TORCH_CHECK(weight_sizes(loaded->options) == weight_sizes(options), "size mismatch: saved ",
                weight_sizes(loaded->options), ", but the layer is ", weight_sizes(options));
    return loaded;
  }

  Layer layer;
  decltype(layer.options()) options;
};
using PackedLinear = Packed<briskgemm::Linear<float>>;
using PackedConv = Packed<briskgemm::Conv<std::uint8_t>>;

intrusive_ptr<PackedLinear> pack_linear(const Tensor& weight, const MaybeTensor& bias, bool gelu,
                                        std::int64_t weight_type) {
  TORCH_CHECK(weight.dim() == 2, "weight must be a matrix, not ", weight.sizes());
  return c10::make_intrusive<PackedLinear>(briskgemm::Linear<float>(
      {.in_features = to_int(weight.size(1)),
       .out_features = to_int(weight.size(0)),
       .weight_type =
           briskgemm::WeightType{c10::checked_convert<std::uint8_t>(weight_type, "byte")},
       .activation = gelu ? Activation::gelu() : Activation{}},
      span<float>(dense_floats(weight)), span<float>(dense_floats(bias))));
}

Tensor unpack_weights(const intrusive_ptr<PackedLinear>& packed) {
  Tensor weights = at::empty(weight_sizes(packed->options), at::kFloat);
  for (int row = 0; row < packed->options.out_features; ++row) {
    packed->layer.read_row(row, span<float>(weights[row]));
  }
  return weights;
}

Tensor linear(const Tensor& input, const MaybeTensor& residual,
              const intrusive_ptr<PackedLinear>& packed) {
  TORCH_CHECK(input.size(-1) == packed->options.in_features, "input is ", input.sizes(),
              ", but the layer takes rows of ", packed->options.in_features);
  at::DimVector sizes(input.sizes());
  sizes.back() = packed->options.out_features;
  const Tensor output = at::empty(sizes, at::kFloat);
  const Tensor dense = dense_floats(input);
  const Tensor added = residual ? dense_floats(residual->expand(sizes)) : Tensor();
  const auto from = span<float>(dense);
  const auto to = span<float>(output);
  in_parallel([&](int id, int count) {
    if (!residual) return packed->layer.run(from, to, id, count);
    packed->layer.run_with_residual(from, span<float>(added), to, id, count);
  });
  return output.to(input.scalar_type());
}

briskgemm::Dims dims(at::IntArrayRef sizes) {
  std::vector<int> values;
  for (const std::int64_t size : sizes) values.push_back(to_int(size));
  return briskgemm::Dims(values);
}

briskgemm::Quantization quantization(const ScaleAndZeroPoint& given) {
  return {static_cast<float>(std::get<0>(given)), to_int(std::get<1>(given))};
}

// `weight` is ordered by output channel. Only a transposed convolution has `output_padding`.
intrusive_ptr<PackedConv> pack_conv(const Tensor& weight, const MaybeTensor& bias,
                                    const Sizes& stride, const Sizes& padding,
                                    const Sizes& padding_after, const Sizes& dilation,
                                    std::int64_t groups, const c10::optional<Sizes>& output_padding,
                                    double min, double max, ScaleAndZeroPoint input,
                                    ScaleAndZeroPoint residual, ScaleAndZeroPoint output) {
  return c10::make_intrusive<PackedConv>(briskgemm::Conv<std::uint8_t>(
      {.in_channels = to_int(weight.size(1) * groups),
       .out_channels = to_int(weight.size(0)),
       .kernel = dims(weight.sizes().slice(2)),
       .stride = dims(stride),
       .padding = dims(padding),
       .padding_after = dims(padding_after),
       .dilation = dims(dilation),
       .groups = to_int(groups),
       .transposed = output_padding.has_value(),
       .output_padding = dims(output_padding.value_or(Sizes())),
       .activation = Activation::clamp(static_cast<float>(min), static_cast<float>(max)),
       .input = quantization(input),
       .output = quantization(output),
       .residual = quantization(residual)},
      span<float>(dense_floats(weight.movedim(1, -1))), span<float>(dense_floats(bias))));
}

// Takes a batch or a single image, in any layout, and gives one that is channels-last in memory.
Tensor conv(const Tensor& input, const MaybeTensor& residual,
            const intrusive_ptr<PackedConv>& packed) {
  const briskgemm::ConvOptions& options = packed->options;
  const std::int64_t channel_axis = input.dim() - options.kernel.size() - 1;
  TORCH_CHECK(
      (channel_axis == 0 || channel_axis == 1) && input.size(channel_axis) == options.in_channels,
      "input is ", input.sizes(), ", but the layer takes images of ", options.in_channels,
      " channels in ", options.kernel.size(), " dimensions");
  const briskgemm::Dims size = dims(input.sizes().slice(channel_axis + 1));
  at::DimVector sizes(input.sizes().slice(0, channel_axis));
  for (const int extent : packed->layer.output_size(size)) sizes.push_back(extent);
  sizes.push_back(options.out_channels);
  Tensor output = at::empty(sizes, at::kByte).movedim(-1, channel_axis);
  const auto channels_last = [&](const Tensor& tensor) {
    return tensor.movedim(channel_axis, -1).contiguous();
  };
  const Tensor dense = channels_last(input);
  const Tensor added = residual ? channels_last(residual->expand(output.sizes())) : Tensor();
  const auto from = span<std::uint8_t>(dense);
  const auto to = span<std::uint8_t>(output);
  in_parallel([&](int id, int count) {
    if (!residual) return packed->layer.run(from, size, to, id, count);
    packed->layer.run_with_residual(from, size, span<std::uint8_t>(added), to, id, count);
  });
  return output;
}

// Bytes travel in plain uint8 tensors, because PyTorch's tracers don't take its quantized ones.
Tensor quantize(const Tensor& input, double scale, std::int64_t zero_point) {
  const Tensor dense = input.to(at::kFloat).contiguous(input.suggest_memory_format());
  Tensor output = at::empty_like(dense, at::kByte);
  constexpr std::int64_t kLeastPerThread = 1 << 15;  // As in PyTorch's element-wise operators.
  at::parallel_for(0, dense.numel(), kLeastPerThread, [&](std::int64_t first, std::int64_t end) {
    const auto count = static_cast<std::size_t>(end - first);
    briskgemm::quantize({dense.data_ptr<float>() + first, count}, quantization({scale, zero_point}),
                        {output.data_ptr<std::uint8_t>() + first, count});
  });
  return output;
}

// PyTorch pools bytes only in quantized tensors. Their scale doesn't matter to a maximum.
Tensor max_pool2d(const Tensor& input, const Sizes& kernel, const Sizes& stride,
                  const Sizes& padding, const Sizes& dilation, bool ceil_mode) {
  const Tensor pooled = at::quantized_max_pool2d(at::_make_per_tensor_quantized_tensor(input, 1, 0),
                                                 kernel, stride, padding, dilation, ceil_mode);
  return at::empty({0}, at::kByte).set_(pooled.storage(), 0, pooled.sizes(), pooled.strides());
}

std::string target() { return briskgemm::target_name(briskgemm::active_path().target); }

// Pickling serves deepcopy and torch.save.
template <class Class>
torch::class_<Class> add_class(torch::Library& library, const std::string& name) {
  return library.class_<Class>(name)
      .def("save", &Class::save)
      .def("load_alike", &Class::load_alike)
      .def_pickle([](const intrusive_ptr<Class>& packed) { return packed->save(); },
                  [](const Tensor& state) { return Class::load(state); });
}

}  // namespace

TORCH_LIBRARY(briskgemm, library) {
  add_class<PackedLinear>(library, "PackedLinear").def("weights", unpack_weights);
  add_class<PackedConv>(library, "PackedConv");
  // An operator that is given no dispatch key counts as a composite of others, which tracers would
  // record in its place.
  library.def("pack_linear", torch::dispatch(c10::DispatchKey::CPU, pack_linear));
  library.def("linear", torch::dispatch(c10::DispatchKey::CPU, linear));
  library.def("pack_conv", torch::dispatch(c10::DispatchKey::CPU, pack_conv));
  library.def("conv", torch::dispatch(c10::DispatchKey::CPU, conv));
  library.def("quantize", torch::dispatch(c10::DispatchKey::CPU, quantize));
  library.def("max_pool2d", torch::dispatch(c10::DispatchKey::CPU, max_pool2d));
  library.def("target", target);
}

// Makes backward() raise, where it would otherwise leave out this layer's part of a gradient.
TORCH_LIBRARY_IMPL(briskgemm, Autograd, library) {
  library.impl("linear", torch::autograd::autogradNotImplementedFallback());
}
