// OpenVINO with compressed weights, and activations quantized in groups of 32: all layers in one
// model, inputs and outputs bound once.
#include <memory>
#include <openvino/op/constant.hpp>
#include <openvino/op/convert.hpp>
#include <openvino/op/matmul.hpp>
#include <openvino/op/multiply.hpp>
#include <openvino/op/reshape.hpp>
#include <openvino/op/subtract.hpp>
#include <openvino/runtime/core.hpp>

#include "blocks.h"
#include "worker.h"

namespace compare {
namespace {

namespace element = ov::element;
using ov::op::v0::Constant;
using ov::op::v0::Convert;
using std::make_shared;

// The pattern that OpenVINO recognizes as compressed weights.
ov::Output<ov::Node> weights(const Case& c, const void* codes, const void* scales) {
  const std::size_t n = c.n;
  const std::size_t k = c.k;
  const element::Type type = c.kind == "q4" ? element::u4 : element::u8;
  const auto halves = [](const auto& node) { return make_shared<Convert>(node, element::f16); };
  const auto zero_point = make_shared<Constant>(type, ov::Shape{}, c.kind == "q4" ? 8 : 128);
  const auto blocks = make_shared<Constant>(type, ov::Shape{n, k / kBlockSize, kBlockSize}, codes);
  const auto centred = make_shared<ov::op::v1::Subtract>(halves(blocks), halves(zero_point));
  const auto scaled = make_shared<ov::op::v1::Multiply>(
      centred, make_shared<Constant>(element::f16, ov::Shape{n, k / kBlockSize, 1}, scales));
  const auto matrix =
      make_shared<ov::op::v1::Reshape>(scaled, Constant::create(element::i64, {2}, {n, k}), false);
  return make_shared<Convert>(matrix, element::f32);
}

}  // namespace

const int kOutputOffset = 0;

Call prepare(Case& c) {
  static ov::Core core;
  const ov::Shape input_shape = {static_cast<std::size_t>(c.m), static_cast<std::size_t>(c.k)};
  const ov::Shape output_shape = {input_shape[0], static_cast<std::size_t>(c.n)};
  const auto input = make_shared<ov::op::v0::Parameter>(element::f32, input_shape);
  std::string codes = unsigned_codes(c);
  Buffer<std::uint16_t> scales = c.block_scales;
  ov::OutputVector products;
  for (int copy = 0; copy < c.copies; ++copy) {
    products.push_back(make_shared<ov::op::v0::MatMul>(
        input, weights(c, codes.data(), scales.data()), false, true));
    // Every later copy is made to differ, so that none is shared.
    codes[copy % codes.size()] ^= 1;
    scales[copy % scales.size()] ^= 1;
  }

  ov::CompiledModel model = core.compile_model(
      make_shared<ov::Model>(products, ov::ParameterVector{input}), "CPU", ov::num_streams(1),
      ov::inference_num_threads(c.threads), ov::hint::inference_precision(element::f32),
      ov::hint::dynamic_quantization_group_size(kBlockSize));
  ov::InferRequest request = model.create_infer_request();
  request.set_input_tensor({element::f32, input_shape, c.a_float.data()});
  auto unchecked = make_shared<Buffer<float>>(c.c_float.size());
  for (int copy = 0; copy < c.copies; ++copy) {
    request.set_output_tensor(
        copy, {element::f32, output_shape, (copy == 0 ? c.c_float : *unchecked).data()});
  }
  c.one_call_runs_all_copies = true;
  return [request, unchecked]() mutable { request.infer(); };
}

}  // namespace compare
