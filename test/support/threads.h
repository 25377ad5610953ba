// The two ways in which a caller may run thread ids.
#pragma once

#include <functional>
#include <future>
#include <latch>
#include <vector>

namespace briskgemm::test {

using Share = std::function<void(int thread_id)>;

// On the calling thread, from the last id to the first.
inline void run_in_turn(int num_threads, const Share& share) {
  for (int id = num_threads - 1; id >= 0; --id) share(id);
}

// Each id on a new thread, all released together. Rethrows what a share throws.
inline void run_at_once(int num_threads, const Share& share) {
  std::latch start(num_threads);
  std::vector<std::future<void>> jobs;
  jobs.reserve(num_threads);
  for (int id = 0; id < num_threads; ++id) {
    jobs.push_back(std::async(std::launch::async, [&, id] {
      start.arrive_and_wait();
      share(id);
    }));
  }
  for (std::future<void>& job : jobs) job.get();
}

}  // namespace briskgemm::test
