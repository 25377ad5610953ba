// briskgemm::matmul on one thread. FP32 runs beside oneDNN if the build found it.
#include "briskgemm/matmul.h"
#include "timing.h"
#include "workloads.h"
#ifdef BRISKGEMM_HAS_ONEDNN
#include "onednn.h"
#endif

namespace briskgemm::bench {
namespace {

struct Order {
  const char* name;
  bool transposed_a;
  bool transposed_b;
};

template <class T>
Matrix<const T> view(const T* data, int rows, int columns, bool transposed) {
  return transposed ? Matrix(data, columns, rows).transposed() : Matrix(data, rows, columns);
}

// With B in FP32 if T is float, and else in FP16.
template <class T>
Work product(Gemm size, Order order) {
  using B = std::conditional_t<std::is_same_v<T, float>, Matrix<const float>, Float16Matrix>;
  const auto a = random_array<float>(std::int64_t{size.m} * size.k, -9, 9);
  const auto b = random_array<T>(std::int64_t{size.k} * size.n, 10000, 15000);
  const auto c = random_array<float>(std::int64_t{size.m} * size.n, 0, 0);
  return {size.operations(), [=](int id, int threads) {
            matmul(view<float>(a.get(), size.m, size.k, order.transposed_a),
                   B{view<T>(b.get(), size.k, size.n, order.transposed_b)},
                   Matrix(c.get(), size.m, size.n), {}, id, threads);
          }};
}

void add_product(Gemm size, Order order) {
  const std::string name = std::string(order.name) + "/" + size.name();
  add("fp16/" + name,
      [=](benchmark::State& state) { time_alone(state, product<std::uint16_t>(size, order)); });
#ifdef BRISKGEMM_HAS_ONEDNN
  add_rounds("fp32/" + name, [=](benchmark::State& state) {
    OneDnn onednn;
    time_beside(state, product<float>(size, order), "oneDNN",
                onednn.matmul(size, order.transposed_a, order.transposed_b));
  });
#else
  add("fp32/" + name,
      [=](benchmark::State& state) { time_alone(state, product<float>(size, order)); });
#endif
}

[[maybe_unused]] const bool kAdded = [] {
  constexpr Order kPlainOrder{.name = "plain", .transposed_a = false, .transposed_b = false};
  constexpr Order kTransposedA{.name = "transposed_a", .transposed_a = true, .transposed_b = false};
  constexpr Order kTransposedB{.name = "transposed_b", .transposed_a = false, .transposed_b = true};
  // Attention: queries against the keys of a cache, and then scores against its values.
  for (const int rows : {1, 4, 16, 128}) {
    for (const auto& [positions, head] : {std::pair{2048, 64}, std::pair{300, 128}}) {
      add_product({rows, positions, head}, kTransposedB);
      add_product({rows, head, positions}, kPlainOrder);
    }
  }
  for (const Gemm size : {Gemm{1, 2048, 64},
                          {1, 1024, 1024},
                          {8, 1000, 500},
                          {32, 32, 32},
                          {40, 768, 768},
                          {200, 100, 300},
                          {256, 256, 256},
                          {1024, 1024, 1024}}) {
    for (const Order order : {kPlainOrder, kTransposedA, kTransposedB}) add_product(size, order);
  }
  return true;
}();

}  // namespace
}  // namespace briskgemm::bench
