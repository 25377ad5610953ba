// How evenly work would spread over a larger machine: times each thread id's share in turn.
// "slowest/mean" is 1 when all ids take equally long. "total/whole" is the time of all shares over
// that of one undivided call, so it shows what the dividing itself costs.
#include <numeric>

#include "timing.h"
#include "workloads.h"

namespace briskgemm::bench {
namespace {

void time_shares(benchmark::State& state, const Work& work, int threads) {
  double whole = std::numeric_limits<double>::infinity();
  std::vector<double> best(threads, whole);
  for ([[maybe_unused]] auto _ : state) {
    whole = std::min(whole, seconds_for(work));
    for (int id = 0; id < threads; ++id) {
      // A real thread's cache holds no operand that a neighbour has just read, so warm all alike.
      work.run(id, threads);
      best[id] = std::min(best[id], seconds_for([&] { work.run(id, threads); }));
    }
    state.SetIterationTime(*std::max_element(best.begin(), best.end()));
  }
  const double total = std::accumulate(best.begin(), best.end(), 0.0);
  state.counters["slowest/mean"] = *std::max_element(best.begin(), best.end()) * threads / total;
  state.counters["total/whole"] = total / whole;
}

void add_shares(const std::string& name, const std::function<Work()>& make) {
  for (const int threads : {8, 32, 128}) {
    add_rounds(
        name + "/threads:" + std::to_string(threads),
        [=](benchmark::State& state) { time_shares(state, make(), threads); }, 7);
  }
}

[[maybe_unused]] const bool kAdded = [] {
  for (const Gemm size : {Gemm{1, 8192, 2048},
                          {50, 1000, 2048},
                          {128, 3072, 768},
                          {5000, 40, 500},
                          {1000, 1000, 1000}}) {
    add_shares("static/" + size.name(), [=] { return static_linear(size); });
    add_shares("dynamic/" + size.name(), [=] { return dynamic_linear(size); });
    add_shares("fp16/" + size.name(), [=] { return float_linear(size); });
  }
  for (const ConvLayer& layer :
       std::vector<ConvLayer>{{"first_layer", {224, 224}, 3, 64, 7, 2},
                              {"dense", {56, 56}, 128, 128, 3},
                              {"dense_small_image", {7, 7}, 512, 512, 3},
                              {"pointwise", {28, 28}, 512, 256, 1},
                              {"depthwise", {112, 112}, 96, 96, 3, 1, 96},
                              {"depthwise_small_image", {14, 14}, 1152, 1152, 5, 1, 1152},
                              {"small_groups", {56, 56}, 256, 256, 3, 1, 32},
                              {"nine_groups", {28, 28}, 432, 432, 3, 1, 9},
                              {"1d", {3000}, 128, 256, 5},
                              {"3d", {8, 28, 28}, 64, 64, 3},
                              {"transposed", {28, 28}, 256, 128, 3, 2, 1, 1, true}}) {
    add_shares(std::string("conv/") + layer.name, [=] { return convolution(layer); });
  }
  return true;
}();

}  // namespace
}  // namespace briskgemm::bench
