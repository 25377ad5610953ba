// The two ways in which these programs time a piece of work.
#pragma once

#include <benchmark/benchmark.h>
#include <algorithm>
#include <chrono>
#include <functional>
#include <limits>
#include <string>

#include "workloads.h"

namespace briskgemm::bench {

inline double seconds_for(const std::function<void()>& call) {
  const auto start = std::chrono::steady_clock::now();
  call();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

inline void time_alone(benchmark::State& state, const Work& work) {
  work();
  for ([[maybe_unused]] auto _ : state) work();
  state.counters["GOP"] = {work.operations * 1e-9, benchmark::Counter::kIsIterationInvariantRate};
}

// Times the two in turns of a few milliseconds, so that a noisy machine slows both, and reports the
// best turn of each. A "ratio" above 1 means that `work` is the faster.
inline void time_beside(benchmark::State& state, const Work& work, const std::string& rival_name,
                        const std::function<void()>& rival) {
  const auto turn = [](const std::function<void()>& call) {
    call();
    const int calls = 1 + static_cast<int>(3e-3 / seconds_for(call));
    return seconds_for([&] {
             for (int i = 0; i < calls; ++i) call();
           }) /
           calls;
  };
  double ours = std::numeric_limits<double>::infinity();
  double theirs = ours;
  for ([[maybe_unused]] auto _ : state) {
    const double seconds = turn(work);
    state.SetIterationTime(seconds);
    ours = std::min(ours, seconds);
    theirs = std::min(theirs, turn(rival));
  }
  state.counters["GOP/s"] = work.operations * 1e-9 / ours;
  state.counters[rival_name + " GOP/s"] = work.operations * 1e-9 / theirs;
  state.counters["ratio"] = theirs / ours;
}

using Body = std::function<void(benchmark::State&)>;

inline benchmark::internal::Benchmark* add(const std::string& name, const Body& body) {
  return benchmark::RegisterBenchmark(name.c_str(), body)->Unit(benchmark::kMicrosecond);
}

// For a body that times itself, once in each round.
inline void add_rounds(const std::string& name, const Body& body, int rounds = 15) {
  add(name, body)->UseManualTime()->Iterations(rounds);
}

}  // namespace briskgemm::bench
