#include <algorithm>

#include "base/check.h"
#include "fbgemm/Utils.h"

void fbgemm::brisk::fbgemmPartition1D(int thread_id, int num_threads, std::int64_t total_work,
                                      std::int64_t& start, std::int64_t& end) {
  briskgemm::check_thread("fbgemmPartition1D", thread_id, num_threads);
  briskgemm::check_at_least("fbgemmPartition1D", "total_work", total_work, 0);
  // Unsigned, so that a total near the largest int64 cannot overflow.
  const auto total = static_cast<std::uint64_t>(total_work);
  const std::uint64_t chunk = (total + num_threads - 1) / num_threads;
  start = static_cast<std::int64_t>(std::min(chunk * thread_id, total));
  end = static_cast<std::int64_t>(std::min(chunk * (thread_id + 1), total));
}

void fbgemm::brisk::fbgemmPartition1DBlocked(int thread_id, int num_threads,
                                             std::int64_t total_work, int block_size,
                                             std::int64_t& start, std::int64_t& end) {
  constexpr const char* kWhere = "fbgemmPartition1DBlocked";
  briskgemm::check_thread(kWhere, thread_id, num_threads);
  briskgemm::check_at_least(kWhere, "total_work", total_work, 0);
  briskgemm::check_at_least(kWhere, "block_size", block_size, 1);
  fbgemmPartition1D(thread_id, num_threads, total_work / block_size, start, end);
  start *= block_size;
  end = thread_id == num_threads - 1 ? total_work : end * block_size;
}
