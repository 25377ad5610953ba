// oneDNN at its best: a primitive built once for the exact shape, weights in its own layout,
// user-held scratch memory, and everything fused that it can fuse.
#include <omp.h>

#include <algorithm>
#include <cstdlib>
#include <oneapi/dnnl/dnnl.hpp>
#include <unordered_map>

#include "worker.h"

namespace compare {
namespace {

using namespace dnnl;  // NOLINT(google-build-using-namespace)
using Type = memory::data_type;
using Tag = memory::format_tag;
using Arguments = std::unordered_map<int, memory>;

engine cpu(engine::kind::cpu, 0);
stream queue(cpu);

template <typename T>
memory copy_of(const memory::desc& layout, const T& values) {
  memory result(layout, cpu);
  std::copy(values.begin(), values.end(),
            static_cast<typename T::value_type*>(result.get_data_handle()));
  return result;
}
memory scalar(float value) { return copy_of({{1}, Type::f32, Tag::a}, std::vector{value}); }
memory scalar(int value) { return copy_of({{1}, Type::s32, Tag::a}, std::vector{value}); }

memory converted(memory from, const memory::desc& layout) {
  memory to(layout, cpu);
  reorder(from, to).execute(queue, from, to);
  return to;
}

Call bound(const primitive& op, const Arguments& args) {
  std::vector<dnnl_exec_arg_t> flat;
  for (auto& [name, value] : args) flat.push_back({name, value.get()});
  return [op, args, flat] {
    dnnl_primitive_execute(op.get(), queue.get(), static_cast<int>(flat.size()), flat.data());
  };
}

void add_quantization(const Case& c, primitive_attr& attr, Arguments& args) {
  // The activation and output scales are folded into the weight scales and the bias.
  const float c_scale = c.float_output() ? 1 : c.c_scale;
  std::vector<float> scales, bias;
  for (int j = 0; j < c.n; ++j) {
    scales.push_back(c.a_scale * c.b_scale[j] / c_scale);
    bias.push_back(c.bias[j] / c_scale);
  }
  attr.set_scales_mask(DNNL_ARG_WEIGHTS, !c.is_conv() ? 2 : c.groups > 1 ? 3 : 1);
  args[DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS] = copy_of({{c.n}, Type::f32, Tag::a}, scales);
  args[DNNL_ARG_BIAS] = copy_of(c.is_conv() ? memory::desc({c.n}, Type::f32, Tag::a)
                                            : memory::desc({1, c.n}, Type::f32, Tag::ab),
                                bias);
  for (auto [arg, zero] : {std::pair{DNNL_ARG_SRC, c.a_zero},
                           {DNNL_ARG_WEIGHTS, c.b_zero},
                           {DNNL_ARG_DST, c.float_output() ? 0 : c.c_zero}}) {
    if (zero == 0) continue;
    attr.set_zero_points_mask(arg, 0);
    args[DNNL_ARG_ATTR_ZERO_POINTS | arg] = scalar(zero);
  }
  if (!c.float_output()) {
    post_ops relu;
    relu.append_eltwise(algorithm::eltwise_relu, 0, 0);
    attr.set_post_ops(relu);
  }
}

Call convolution(Case& c, const primitive_attr& attr, Arguments& args) {
  memory::dims filter{c.n / c.groups, c.channels / c.groups, c.kernel, c.kernel};
  if (c.groups > 1) filter.insert(filter.begin(), c.groups);
  const memory src({{c.batch, c.channels, c.size, c.size}, Type::u8, Tag::nhwc}, cpu, c.a.data());
  const memory dst({{c.batch, c.n, c.out_size, c.out_size}, Type::u8, Tag::nhwc}, cpu, c.c.data());
  const convolution_forward::primitive_desc plan(
      cpu, prop_kind::forward_inference, algorithm::convolution_direct, src.get_desc(),
      {filter, Type::s8, Tag::any}, args[DNNL_ARG_BIAS].get_desc(), dst.get_desc(),
      {c.stride, c.stride}, {c.pad, c.pad}, {c.pad, c.pad}, attr);
  const memory weights({filter, Type::s8, c.groups > 1 ? Tag::gohwi : Tag::ohwi}, cpu, c.b.data());
  args.insert({{DNNL_ARG_SRC, src},
               {DNNL_ARG_DST, dst},
               {DNNL_ARG_WEIGHTS, converted(weights, plan.weights_desc())},
               {DNNL_ARG_SCRATCHPAD, memory(plan.scratchpad_desc(), cpu)}});
  return bound(convolution_forward(plan), args);
}

Call linear(Case& c, const primitive_attr& attr, Arguments& args) {
  // Keeping "fp16" weights as floats is faster on some shapes, so a second process tries that.
  const bool quantized = c.kind != "fp16";
  const Type weight_type = quantized                              ? Type::s8
                           : std::getenv("COMPARE_FLOAT_WEIGHTS") ? Type::f32
                                                                  : Type::f16;
  const memory floats({{c.m, c.k}, Type::f32, Tag::ab}, cpu, c.a_float.data());
  const memory src = quantized ? memory({{c.m, c.k}, Type::u8, Tag::ab}, cpu, c.a.data()) : floats;
  const memory dst = c.float_output()
                         ? memory({{c.m, c.n}, Type::f32, Tag::ab}, cpu, c.c_float.data())
                         : memory({{c.m, c.n}, Type::u8, Tag::ab}, cpu, c.c.data());
  const matmul::primitive_desc plan(cpu, src.get_desc(), {{c.k, c.n}, weight_type, Tag::any},
                                    quantized ? args[DNNL_ARG_BIAS].get_desc() : memory::desc(),
                                    dst.get_desc(), attr);
  const memory weights({{c.k, c.n}, Type::s8, Tag::ba}, cpu, c.b.data());
  if (c.kind == "pack")
    return [weights, layout = plan.weights_desc()] { converted(weights, layout); };
  args.insert({{DNNL_ARG_SRC, src},
               {DNNL_ARG_DST, dst},
               {DNNL_ARG_WEIGHTS, converted(weights, plan.weights_desc())},
               {DNNL_ARG_SCRATCHPAD, memory(plan.scratchpad_desc(), cpu)}});
  const Call multiply = bound(matmul(plan), args);
  if (c.kind != "dynamic") return multiply;

  primitive_attr quantization;
  quantization.set_scales_mask(DNNL_ARG_DST, 0);
  quantization.set_zero_points_mask(DNNL_ARG_DST, 0);
  const Call quantize = bound(reorder(floats, src, quantization),
                              {{DNNL_ARG_SRC, floats},
                               {DNNL_ARG_DST, src},
                               {DNNL_ARG_ATTR_SCALES | DNNL_ARG_DST, scalar(c.a_scale)},
                               {DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_DST, scalar(c.a_zero)}});
  return [quantize, multiply] { quantize(), multiply(); };
}

}  // namespace

const int kOutputOffset = 0;

Call prepare(Case& c) {
  omp_set_num_threads(c.threads);
  primitive_attr attr;
  attr.set_scratchpad_mode(scratchpad_mode::user);
  Arguments args;
  if (c.kind != "fp16") add_quantization(c, attr, args);
  return c.is_conv() ? convolution(c, attr, args) : linear(c, attr, args);
}

}  // namespace compare
