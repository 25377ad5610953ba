#include "os/timer.h"

#include <utility>

#include "os/per_thread.h"

namespace briskgemm {
namespace {

struct Times {
  TimeBreakdown spent;
  int running_timers = 0;
};

}  // namespace

TimeBreakdown take_time_breakdown() { return std::exchange(per_thread<Times>().spent, {}); }

#ifdef FBGEMM_MEASURE_TIME_BREAKDOWN
Timer::Timer(Part part) : part_(part), start_(std::chrono::steady_clock::now()) {
  ++per_thread<Times>().running_timers;
}

Timer::~Timer() {
  auto& times = per_thread<Times>();
  if (--times.running_timers == 0) times.spent.*part_ += std::chrono::steady_clock::now() - start_;
}
#endif

}  // namespace briskgemm
