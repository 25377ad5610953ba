#pragma once

#include "briskgemm/time_breakdown.h"

namespace briskgemm {

// Adds its lifetime to one part of the thread's TimeBreakdown. Of nested timers, the outer counts.
class Timer {
 public:
  using Part = std::chrono::nanoseconds TimeBreakdown::*;

#ifdef FBGEMM_MEASURE_TIME_BREAKDOWN
  explicit Timer(Part part);
  ~Timer();
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

 private:
  Part part_;
  std::chrono::steady_clock::time_point start_;
#else
  explicit Timer(Part /*part*/) {}
#endif
};

}  // namespace briskgemm
