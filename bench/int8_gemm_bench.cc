// fbgemmPacked on one thread: the usual calls, packing, and what less usual calls cost beside them.
#include <optional>

#include "briskgemm/target.h"
#include "briskgemm/time_breakdown.h"
#include "timing.h"
#include "workloads.h"

namespace briskgemm::bench {
namespace {

// The library can't see through a user's stage, so it can't fuse the one inside.
template <class Stage>
struct Unfused : Stage {};

void time_with_breakdown(benchmark::State& state, const Work& work) {
  work();
  take_time_breakdown();
  time_alone(state, work);
  if constexpr (kMeasuresTime) {
    const TimeBreakdown spent = take_time_breakdown();
    const auto total = spent.packing + spent.kernel + spent.output;
    state.counters["packing %"] = 100.0 * spent.packing / total;
    state.counters["kernel %"] = 100.0 * spent.kernel / total;
    state.counters["output %"] = 100.0 * spent.output / total;
  }
}

void time_packing(benchmark::State& state, Gemm size, fbgemm::matrix_op_t op) {
  const Int8Layer layer(0, size.n, size.k);
  for ([[maybe_unused]] auto _ : state) {
    fbgemm::PackBMatrix<std::int8_t> packed(op, size.k, size.n, layer.weights.get(),
                                            op == kPlain ? size.n : size.k);
    benchmark::DoNotOptimize(packed.getBuf());
  }
  state.SetBytesProcessed(state.iterations() * size.k * size.n);
}

// What a user would write without a library, in the loop order that compilers vectorize best.
[[gnu::noinline]] void plain_loop(Gemm size, const std::uint8_t* a, const Int8Layer& layer,
                                  std::uint8_t* c) {
  for (int i = 0; i < size.m; ++i) {
    for (int j = 0; j < size.n; ++j) {
      const std::int8_t* weights = layer.weights.get() + j * size.k;
      std::int32_t sum = -kInputZeroPoint * layer.offsets[j];
      for (int p = 0; p < size.k; ++p) sum += a[i * size.k + p] * weights[p];
      const float y = static_cast<float>(sum) * layer.scales[j] + layer.bias[j];
      c[i * size.n + j] =
          static_cast<std::uint8_t>(std::clamp<float>(y + kOutputZeroPoint, kOutputZeroPoint, 255));
    }
  }
}

void time_portable(benchmark::State& state, Gemm size) {
  const Int8Layer layer(0, size.n, size.k);
  const auto a = random_array<std::uint8_t>(size.m * size.k, 0, 255);
  const auto c = random_array<std::uint8_t>(size.m * size.n, 0, 0);
  force_target(Target::kPortable);
  time_beside(state, static_linear(size), "plain loop",
              [&] { plain_loop(size, a.get(), layer, c.get()); });
  force_target(std::nullopt);
}

void add_beside_usual(const std::string& kind, Gemm size, const std::function<Work()>& make) {
  add_rounds(kind + "/" + size.name(), [=](benchmark::State& state) {
    time_beside(state, make(), "usual", static_linear(size));
  });
}

[[maybe_unused]] const bool kAdded = [] {
  for (const Gemm size : {Gemm{1, 128, 128},
                          {1, 1000, 2048},
                          {8, 512, 256},
                          {64, 800, 320},
                          {128, 512, 13},
                          {256, 1, 256},
                          {200, 36, 72},
                          {128, 3072, 768},
                          {1024, 1024, 1024}}) {
    add("static/" + size.name(),
        [=](benchmark::State& state) { time_with_breakdown(state, static_linear(size)); });
    add("dynamic/" + size.name(),
        [=](benchmark::State& state) { time_with_breakdown(state, dynamic_linear(size)); });
  }
  for (const Gemm size : {Gemm{1, 256, 256}, {1, 3072, 768}, {1, 1000, 2047}}) {
    const std::string name = std::to_string(size.n) + "x" + std::to_string(size.k);
    add("pack/" + name, [=](benchmark::State& state) { time_packing(state, size, kPlain); });
    add("pack_transposed/" + name,
        [=](benchmark::State& state) { time_packing(state, size, kTransposed); });
  }
  for (const Gemm size : {Gemm{1, 512, 512}, {16, 256, 512}, {128, 128, 128}, {256, 768, 768}}) {
    add_beside_usual("unaligned", size, [=] { return static_linear(size, {.offset = 1}); });
    add_beside_usual("transposed_a", size,
                     [=] { return static_linear(size, {.op = kTransposed}); });
    add_beside_usual("users_stage", size, [=] {
      return static_linear(size, {},
                           []<class Stage>(const Stage& stage) { return Unfused<Stage>{stage}; });
    });
    add_rounds("portable/" + size.name(),
               [=](benchmark::State& state) { time_portable(state, size); });
  }
  return true;
}();

}  // namespace
}  // namespace briskgemm::bench
