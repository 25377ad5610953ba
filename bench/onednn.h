// oneDNN at its best, on one thread: a primitive made for the exact shape, weights in the layout
// that it asks for, scratch memory held by the caller, and everything fused that it can fuse.
#pragma once

#include <omp.h>
#include <algorithm>
#include <functional>
#include <oneapi/dnnl/dnnl.hpp>
#include <unordered_map>
#include <vector>

#include "workloads.h"

namespace briskgemm::bench {

class OneDnn {
 public:
  OneDnn() {
    omp_set_num_threads(1);
    attributes_.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  }

  std::function<void()> float_linear(Gemm size) { return float_product(size, Tag::ab, Tag::any); }

  // With a B that it may not pack beforehand.
  std::function<void()> matmul(Gemm size, bool transposed_a, bool transposed_b) {
    return float_product(size, transposed_a ? Tag::ba : Tag::ab, transposed_b ? Tag::ba : Tag::ab);
  }

  // The same arithmetic as bench::convolution().
  std::function<void()> convolution(const ConvLayer& conv) {
    const std::size_t axes = conv.image.size();
    Dims input = {1, conv.in_channels};
    Dims output = {1, conv.out_channels};
    Dims filter = {conv.out_channels / conv.groups, conv.in_channels / conv.groups};
    if (conv.groups > 1) filter.insert(filter.begin(), conv.groups);
    for (const int size : conv.image) {
      input.push_back(size);
      output.push_back(conv.output_size(size));
      filter.push_back(conv.kernel);
    }
    const Tag channels_last = std::array{Tag::nwc, Tag::nhwc, Tag::ndhwc}.at(axes - 1);
    const Tag plain =
        std::array{Tag::abc, Tag::abcd, Tag::abcde, Tag::abcdef}.at(filter.size() - 3);
    const Layout source(input, Type::u8, channels_last);
    const Layout per_channel({conv.out_channels}, Type::f32, Tag::a);
    random_argument<std::uint8_t>(DNNL_ARG_SRC, source, 0, 255);
    random_argument<std::int8_t>(DNNL_ARG_WEIGHTS, {filter, Type::s8, plain}, -128, 127);
    random_argument<float>(DNNL_ARG_BIAS, per_channel, 1, 1);
    attributes_.set_scales_mask(DNNL_ARG_WEIGHTS, conv.groups > 1 ? 3 : 1);
    random_argument<float>(DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS, per_channel, 1, 1);
    zero_point(DNNL_ARG_SRC, kInputZeroPoint);
    zero_point(DNNL_ARG_DST, kOutputZeroPoint);
    dnnl::post_ops relu;
    relu.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
    attributes_.set_post_ops(relu);

    const auto plan = [&]<class Primitive>(dnnl::algorithm algorithm) {
      return typename Primitive::primitive_desc(
          cpu_, dnnl::prop_kind::forward_inference, algorithm, source, {filter, Type::s8, Tag::any},
          per_channel, {output, Type::u8, channels_last}, Dims(axes, conv.stride),
          Dims(axes, conv.dilation - 1), Dims(axes, conv.pad()), Dims(axes, conv.pad()),
          attributes_);
    };
    if (conv.transposed) {
      return bind(
          plan.operator()<dnnl::deconvolution_forward>(dnnl::algorithm::deconvolution_direct));
    }
    return bind(plan.operator()<dnnl::convolution_forward>(dnnl::algorithm::convolution_direct));
  }

  // The kernel that oneDNN chose for the last primitive.
  const std::string& kernel_name() const { return kernel_name_; }

 private:
  using Dims = dnnl::memory::dims;
  using Layout = dnnl::memory::desc;
  using Tag = dnnl::memory::format_tag;
  using Type = dnnl::memory::data_type;

  std::function<void()> float_product(Gemm size, Tag a_order, Tag b_order) {
    const dnnl::matmul::primitive_desc plan(cpu_, {{size.m, size.k}, Type::f32, a_order},
                                            {{size.k, size.n}, Type::f32, b_order},
                                            {{size.m, size.n}, Type::f32, Tag::ab}, attributes_);
    random_argument<float>(DNNL_ARG_SRC, plan.src_desc(), -9, 9);
    random_argument<float>(DNNL_ARG_WEIGHTS, {{size.k, size.n}, Type::f32, Tag::ab}, -9, 9);
    return bind(plan);
  }

  template <class T>
  void random_argument(int name, const Layout& layout, int least, int most) {
    const auto count = static_cast<std::int64_t>(layout.get_size() / sizeof(T));
    arguments_[name] = dnnl::memory(layout, cpu_);
    std::copy_n(random_array<T>(count, least, most).get(), count,
                static_cast<T*>(arguments_[name].get_data_handle()));
  }

  void zero_point(int of, int value) {
    attributes_.set_zero_points_mask(of, 0);
    random_argument<int>(DNNL_ARG_ATTR_ZERO_POINTS | of, {{1}, Type::s32, Tag::a}, value, value);
  }

  std::function<void()> bind(const dnnl::primitive_desc& plan) {
    kernel_name_ = plan.impl_info_str();
    dnnl::stream queue(cpu_);
    dnnl::memory& weights = arguments_[DNNL_ARG_WEIGHTS];
    dnnl::memory packed(plan.weights_desc(), cpu_);
    dnnl::reorder(weights, packed).execute(queue, weights, packed);
    weights = packed;
    arguments_[DNNL_ARG_DST] = dnnl::memory(plan.dst_desc(), cpu_);
    arguments_[DNNL_ARG_SCRATCHPAD] = dnnl::memory(plan.scratchpad_desc(), cpu_);
    // The C call, because the C++ one builds this list each time.
    std::vector<dnnl_exec_arg_t> list;
    for (const auto& [name, value] : arguments_) list.push_back({name, value.get()});
    return [primitive = dnnl::primitive(plan), queue, list] {
      dnnl::error::wrap_c_api(dnnl_primitive_execute(primitive.get(), queue.get(),
                                                     static_cast<int>(list.size()), list.data()),
                              "the primitive failed");
    };
  }

  dnnl::engine cpu_{dnnl::engine::kind::cpu, 0};
  dnnl::primitive_attr attributes_;
  std::unordered_map<int, dnnl::memory> arguments_;
  std::string kernel_name_;
};

}  // namespace briskgemm::bench
