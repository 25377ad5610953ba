// What a shape that was never seen costs, over a stream of random ones. The time is the mean by
// which a first call exceeds a repeated one; "resident KiB" is what all first calls added to the
// process, in code and scratch. Uses only FBGEMM's interface, so it also compiles against FBGEMM.
#include <unistd.h>
#include <fstream>

#include "timing.h"
#include "workloads.h"

namespace briskgemm::bench {
namespace {

// Memory that no file backs, which leaves out the library's own text.
double resident_kib() {
  std::int64_t total = 0;
  std::int64_t resident = 0;
  std::int64_t from_files = 0;
  std::ifstream("/proc/self/statm") >> total >> resident >> from_files;
  return static_cast<double>((resident - from_files) * getpagesize()) / 1024;
}

// Draws a number from 1 to its argument.
using Draw = std::function<int(int)>;

void add_stream(const std::string& name, const std::function<Work(const Draw&)>& make) {
  const auto body = [make](benchmark::State& state) {
    std::minstd_rand random(1);
    std::vector<double> extra_us;
    double growth = 0;
    for ([[maybe_unused]] auto _ : state) {
      const Work work = make([&](int most) { return 1 + static_cast<int>(random() % most); });
      growth -= resident_kib();
      const double first = seconds_for(work);
      growth += resident_kib();
      const double extra = std::max(0.0, first - seconds_for(work));
      state.SetIterationTime(extra);
      extra_us.push_back(extra * 1e6);
    }
    state.counters["very first us"] = extra_us.front();
    state.counters["worst later us"] = *std::max_element(extra_us.begin() + 1, extra_us.end());
    state.counters["resident KiB"] = growth;
  };
  add_rounds(name, body, 300);
}

[[maybe_unused]] const bool kAdded = [] {
  const auto gemm = [](const Draw& draw) { return Gemm{draw(100), draw(500), draw(700)}; };
  add_stream("static", [=](const Draw& draw) { return static_linear(gemm(draw)); });
  add_stream("dynamic", [=](const Draw& draw) { return dynamic_linear(gemm(draw)); });
  add_stream("fp16", [=](const Draw& draw) { return float_linear(gemm(draw)); });
  add_stream("dense_conv", [](const Draw& draw) {
    return convolution(
        {"", {6 + draw(20), 6 + draw(20)}, draw(64), draw(128), 2 * draw(3) - 1, draw(2)});
  });
  add_stream("depthwise_conv", [](const Draw& draw) {
    const int channels = 8 * draw(40);
    return convolution(
        {"", {6 + draw(20), 6 + draw(20)}, channels, channels, 2 * draw(2) + 1, draw(2), channels});
  });
  add_stream("grouped_conv", [](const Draw& draw) {
    const int groups = 8 * draw(4);
    const int channels = groups << draw(4);
    return convolution({"", {6 + draw(20), 6 + draw(20)}, channels, channels, 3, draw(2), groups});
  });
  return true;
}();

}  // namespace
}  // namespace briskgemm::bench
