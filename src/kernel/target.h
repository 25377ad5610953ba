// The target that calls run on.
#pragma once

#include <iterator>
#include <utility>

#include "briskgemm/target.h"
#include "simd/builds.h"

namespace briskgemm {

struct TargetRecord {
  const char* name;
  VectorBuild vectors;
};

// In the order of Target.
inline constexpr TargetRecord kTargetRecords[] = {
    {"PORTABLE", VectorBuild::kBaseline}, {"AVX2", VectorBuild::kAvx2},
    {"AVX2_VNNI", VectorBuild::kAvx2},    {"AVX512_256", VectorBuild::kAvx2},
    {"AVX512", VectorBuild::kAvx512},     {"AVX512_E1_256", VectorBuild::kAvx2},
    {"AVX512_E1", VectorBuild::kAvx512},  {"NEON", VectorBuild::kBaseline},
    {"NEON_DOT", VectorBuild::kBaseline}, {"NEON_I8MM", VectorBuild::kBaseline},
};
static_assert(std::size(kTargetRecords) == kAllTargets.size());

// The forced target, else the environment's, else the CPU's best. One atomic load.
Target selected_target();

// Why selected_target() is what it is.
const char* selection_reason();

// The build of a *.simd.cc file that suits `target`.
template <class Ops>
const Ops& simd_ops(Target target = selected_target()) {
  return ops_of<Ops>(kTargetRecords[std::to_underlying(target)].vectors);
}

}  // namespace briskgemm
