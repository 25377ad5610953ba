// Where the time of GEMMs and convolutions goes. Needs the CMake option
// FBGEMM_MEASURE_TIME_BREAKDOWN; without it nothing is measured and every figure is 0.
#pragma once

#include <chrono>

namespace briskgemm {

#ifdef FBGEMM_MEASURE_TIME_BREAKDOWN
inline constexpr bool kMeasuresTime = true;
#else
inline constexpr bool kMeasuresTime = false;
#endif

struct TimeBreakdown {
  std::chrono::nanoseconds packing{};  ///< Copying, quantizing and adding up activations.
  std::chrono::nanoseconds kernel{};   ///< Multiplying, and the stages that are fused with it.
  std::chrono::nanoseconds output{};   ///< Column constants, and stages that are not fused.
};

/// Returns what the calling thread has spent since it last asked.
TimeBreakdown take_time_breakdown();

}  // namespace briskgemm
