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
