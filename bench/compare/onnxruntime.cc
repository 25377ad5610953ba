// ONNX Runtime's MatMulNBits with int8 arithmetic: all layers in one graph, weights packed by the
// session, inputs and outputs bound once. The library is loaded by hand, since it may be newer than
// the headers.
#define ORT_API_MANUAL_INIT
#include <dlfcn.h>
#include <onnxruntime_cxx_api.h>

#include <cstdlib>
#include <memory>
#include <stdexcept>

#include "blocks.h"
#include "worker.h"

namespace compare {
namespace {

Ort::Env* start() {
  setenv("ORT_DISABLE_TELEMETRY", "1", 1);
  void* library = dlopen(COMPARE_LIBRARY, RTLD_NOW);
  if (library == nullptr) throw std::runtime_error(dlerror());
  const auto api_base = reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(library, "OrtGetApiBase"));
  Ort::InitApi(api_base()->GetApi(ORT_API_VERSION));
  return new Ort::Env(ORT_LOGGING_LEVEL_ERROR);
}

// Just enough of the protocol buffer encoding to write a model. The numbers of the fields are those
// of onnx.proto.
using Bytes = std::string;

Bytes varint(std::uint64_t value) {
  Bytes bytes;
  for (; value >= 128; value >>= 7) bytes += static_cast<char>(value | 128);
  return bytes + static_cast<char>(value);
}

Bytes field(int number, std::uint64_t value) { return varint(number << 3) + varint(value); }

Bytes field(int number, const Bytes& value) {
  return varint(number << 3 | 2) + varint(value.size()) + value;
}

Bytes float_matrix_info(const Bytes& name, int rows, int columns) {
  const Bytes shape = field(1, field(1, rows)) + field(1, field(1, columns));
  const Bytes tensor_type = field(1, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT) + field(2, shape);
  return field(1, name) + field(2, field(1, tensor_type));
}

Bytes tensor(const Bytes& name, std::initializer_list<int> dims, int type, const Bytes& data) {
  Bytes shape;
  for (const int dim : dims) shape += field(1, dim);
  return shape + field(2, type) + field(8, name) + field(9, data);
}

Bytes product_node(const Case& c, int bits, const Bytes& id) {
  const auto integer_attribute = [](const Bytes& name, int value) {
    constexpr int kInteger = 2;
    return field(5, field(1, name) + field(3, value) + field(20, kInteger));
  };
  const Bytes inputs = field(1, "a") + field(1, "b" + id) + field(1, "scales" + id);
  constexpr int kInt8Arithmetic = 4;
  return inputs + field(2, "c" + id) + field(4, "MatMulNBits") + field(7, "com.microsoft") +
         integer_attribute("K", c.k) + integer_attribute("N", c.n) +
         integer_attribute("bits", bits) + integer_attribute("block_size", kBlockSize) +
         integer_attribute("accuracy_level", kInt8Arithmetic);
}

Bytes make_model(const Case& c) {
  const int bits = c.kind == "q4" ? 4 : 8;
  const int blocks = c.k / kBlockSize;
  Bytes codes = unsigned_codes(c);
  const std::vector<float> floats = float_scales(c);
  Bytes scales(reinterpret_cast<const char*>(floats.data()), floats.size() * sizeof(float));

  Bytes graph = field(2, "layers") + field(11, float_matrix_info("a", c.m, c.k));
  for (int copy = 0; copy < c.copies; ++copy) {
    const Bytes id = std::to_string(copy);
    graph += field(1, product_node(c, bits, id));
    graph += field(5, tensor("b" + id, {c.n, blocks, kBlockSize * bits / 8},
                             ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8, codes));
    graph +=
        field(5, tensor("scales" + id, {c.n, blocks}, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, scales));
    graph += field(12, float_matrix_info("c" + id, c.m, c.n));
    // A session keeps equal weights only once, so every later copy is made to differ.
    codes[copy % codes.size()] ^= 1;
    scales[copy % floats.size() * sizeof(float)] ^= 1;
  }
  const Bytes ir_version = field(1, 10);
  const Bytes operator_sets =
      field(8, field(2, 21)) + field(8, field(1, "com.microsoft") + field(2, 1));
  return ir_version + operator_sets + field(7, graph);
}

Ort::Value matrix(Buffer<float>& values, std::int64_t rows) {
  const std::int64_t shape[] = {rows, static_cast<std::int64_t>(values.size()) / rows};
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  return Ort::Value::CreateTensor(memory, values.data(), values.size(), shape, 2);
}

}  // namespace

const int kOutputOffset = 0;

Call prepare(Case& c) {
  static const Ort::Env* const environment = start();
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(c.threads);
  const Bytes model = make_model(c);
  auto session = std::make_shared<Ort::Session>(*environment, model.data(), model.size(), options);

  auto binding = std::make_shared<Ort::IoBinding>(*session);
  binding->BindInput("a", matrix(c.a_float, c.m));
  auto unchecked = std::make_shared<Buffer<float>>(c.c_float.size());
  for (int copy = 0; copy < c.copies; ++copy) {
    const std::string name = "c" + std::to_string(copy);
    binding->BindOutput(name.c_str(), matrix(copy == 0 ? c.c_float : *unchecked, c.m));
  }
  c.one_call_runs_all_copies = true;
  return [session, binding, unchecked, run = std::make_shared<Ort::RunOptions>()] {
    session->Run(*run, *binding);
  };
}

}  // namespace compare
