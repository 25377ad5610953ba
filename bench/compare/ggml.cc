// ggml as llama.cpp uses it: weights in the first repacking buffer type that takes the product, and
// all layers in one graph, planned once, on a lasting thread pool.
#include <ggml-backend.h>
#include <ggml-cpp.h>
#include <ggml-cpu.h>

#include <memory>

#include "blocks.h"
#include "worker.h"

namespace compare {
namespace {

struct Model {
  ggml_context_ptr weights;
  ggml_context_ptr activations;
  ggml_backend_buffer_ptr weight_memory;
  Buffer<std::uint8_t> work;
  ggml_cgraph* graph = nullptr;
  ggml_cplan plan{};
};

// The weights as a GGUF file has them. A block of Q4_0 pairs weight i with weight i + 16.
Buffer<std::uint8_t> gguf_blocks(const Case& c) {
  Buffer<std::uint8_t> bytes;
  for (std::size_t block = 0; block < c.block_scales.size(); ++block) {
    bytes.push_back(c.block_scales[block] & 0xff);
    bytes.push_back(c.block_scales[block] >> 8);
    const std::int8_t* codes = &c.b[block * kBlockSize];
    if (c.kind == "q8") {
      bytes.insert(bytes.end(), codes, codes + kBlockSize);
      continue;
    }
    for (int i = 0; i < 16; ++i) bytes.push_back((codes[i] + 8) | (codes[i + 16] + 8) << 4);
  }
  return bytes;
}

ggml_backend_buffer_type_t best_buffer_type(ggml_tensor* product) {
  const auto cpu = ggml_backend_cpu_reg();
  const auto device = ggml_backend_reg_dev_get(cpu, 0);
  const auto extra_types = reinterpret_cast<ggml_backend_dev_get_extra_bufts_t>(
      ggml_backend_reg_get_proc_address(cpu, "ggml_backend_dev_get_extra_bufts"));
  for (auto* type = extra_types(device); *type != nullptr; ++type) {
    const ggml_backend_buffer_ptr empty(ggml_backend_buft_alloc_buffer(*type, 0));
    product->src[0]->buffer = empty.get();
    const bool is_taken = ggml_backend_dev_supports_op(device, product);
    product->src[0]->buffer = nullptr;
    if (is_taken) return *type;
  }
  return ggml_backend_cpu_buffer_type();
}

ggml_threadpool* start(int threads) {
  ggml_log_set([](ggml_log_level, const char*, void*) {}, nullptr);
  ggml_cpu_init();
  ggml_threadpool_params params = ggml_threadpool_params_default(threads);
  return ggml_threadpool_new(&params);
}

}  // namespace

const int kOutputOffset = 0;

Call prepare(Case& c) {
  static ggml_threadpool* const pool = start(c.threads);
  auto model = std::make_shared<Model>();
  const ggml_init_params descriptions_only = {
      .mem_size = ggml_tensor_overhead() * (c.copies + 1) + ggml_graph_overhead(),
      .mem_buffer = nullptr,
      .no_alloc = true};
  model->weights.reset(ggml_init(descriptions_only));
  model->activations.reset(ggml_init(descriptions_only));
  model->graph = ggml_new_graph(model->activations.get());

  ggml_tensor* input = ggml_new_tensor_2d(model->activations.get(), GGML_TYPE_F32, c.k, c.m);
  input->data = c.a_float.data();
  const ggml_type type = c.kind == "q4" ? GGML_TYPE_Q4_0 : GGML_TYPE_Q8_0;
  std::vector<ggml_tensor*> products;
  for (int copy = 0; copy < c.copies; ++copy) {
    ggml_tensor* weights = ggml_new_tensor_2d(model->weights.get(), type, c.k, c.n);
    products.push_back(ggml_mul_mat(model->activations.get(), weights, input));
    products.back()->data = c.c_float.data();
    ggml_build_forward_expand(model->graph, products.back());
  }

  model->weight_memory.reset(ggml_backend_alloc_ctx_tensors_from_buft(
      model->weights.get(), best_buffer_type(products[0])));
  const Buffer<std::uint8_t> blocks = gguf_blocks(c);
  for (ggml_tensor* product : products)
    ggml_backend_tensor_set(product->src[0], blocks.data(), 0, blocks.size());

  model->plan = ggml_graph_plan(model->graph, c.threads, pool);
  model->work.resize(model->plan.work_size);
  model->plan.work_data = model->work.data();
  c.one_call_runs_all_copies = true;
  return [model] { ggml_graph_compute(model->graph, &model->plan); };
}

}  // namespace compare
