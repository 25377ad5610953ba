#include "base/timer.h"

#include <utility>

namespace briskgemm {
namespace {

thread_local constinit TimeBreakdown spent;
[[maybe_unused]] thread_local constinit int running_timers = 0;

}  // namespace

TimeBreakdown take_time_breakdown() { return std::exchange(spent, {}); }

#ifdef FBGEMM_MEASURE_TIME_BREAKDOWN
Timer::Timer(Part part) : part_(part), start_(std::chrono::steady_clock::now()) {
  ++running_timers;
}

Timer::~Timer() {
  if (--running_timers == 0) spent.*part_ += std::chrono::steady_clock::now() - start_;
}
#endif

}  // namespace briskgemm
