// XNNPACK at its best: signed bytes, an operator created, shaped and bound once. It gets
// the weights of "fp16" cases as floats.
#include <pthreadpool.h>
#include <xnnpack.h>

#include <cmath>
#include <memory>
#include <stdexcept>

#include "worker.h"

namespace compare {
namespace {

struct Operator {
  xnn_operator_t handle = nullptr;
  Buffer<std::int8_t> input;
  Buffer<char> workspace;
  ~Operator() { xnn_delete_operator(handle); }
};

void check(xnn_status status) {
  if (status != xnn_status_success)
    throw std::runtime_error("XNNPACK status " + std::to_string(status));
}

}  // namespace

const int kOutputOffset = 128;

Call prepare(Case& c) {
  if (c.kind != "linear" && c.kind != "fp16" && !c.is_conv()) return {};
  check(xnn_initialize(nullptr));
  static const pthreadpool_t pool = c.threads > 1 ? pthreadpool_create(c.threads) : nullptr;
  auto op = std::make_shared<Operator>();
  for (auto x : c.a) op->input.push_back(static_cast<std::int8_t>(x - 128));
  std::vector<std::int32_t> bias;
  for (int j = 0; j < c.n; ++j) bias.push_back(std::lrint(c.bias[j] / (c.a_scale * c.b_scale[j])));
  auto* output = reinterpret_cast<std::int8_t*>(c.c.data());
  const std::int8_t a_zero = c.a_zero - 128, c_zero = c.c_zero - 128;

  if (c.kind == "fp16") {
    const std::vector<float> b(c.b.begin(), c.b.end());
    check(xnn_create_fully_connected_nc_f32(c.k, c.n, c.k, c.n, b.data(), nullptr, -INFINITY,
                                            INFINITY, 0, nullptr, nullptr, &op->handle));
    check(xnn_reshape_fully_connected_nc_f32(op->handle, c.m, pool));
    check(xnn_setup_fully_connected_nc_f32(op->handle, c.a_float.data(), c.c_float.data()));
  } else if (c.is_conv()) {
    check(xnn_create_convolution2d_nhwc_qs8_qc8w(
        c.pad, c.pad, c.pad, c.pad, c.kernel, c.kernel, c.stride, c.stride, 1, 1, c.groups,
        c.channels / c.groups, c.n / c.groups, c.channels, c.n, a_zero, c.a_scale, c.b_scale.data(),
        c.b.data(), bias.data(), c_zero, c.c_scale, c_zero, 127, 0, nullptr, nullptr, &op->handle));
    std::size_t bytes = 0, alignment = 0;
    check(xnn_reshape_convolution2d_nhwc_qs8_qc8w(op->handle, c.batch, c.size, c.size, &bytes,
                                                  &alignment, nullptr, nullptr, pool));
    op->workspace.resize(bytes + 1);
    check(xnn_setup_convolution2d_nhwc_qs8_qc8w(op->handle, op->workspace.data(), op->input.data(),
                                                output));
  } else {
    check(xnn_create_fully_connected_nc_qs8_qc8w(
        c.k, c.n, c.k, c.n, a_zero, c.a_scale, c.b_scale.data(), c.b.data(), bias.data(), c_zero,
        c.c_scale, c_zero, 127, 0, nullptr, nullptr, &op->handle));
    check(xnn_reshape_fully_connected_nc_qs8_qc8w(op->handle, c.m, pool));
    check(xnn_setup_fully_connected_nc_qs8_qc8w(op->handle, op->input.data(), output));
  }
  return [op] { xnn_run_operator(op->handle, pool); };
}

}  // namespace compare
