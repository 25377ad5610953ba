// What each x86 target offers, and whether this CPU has it.
#pragma once

#include <iterator>
#include <utility>

#include "kernel/key.h"

namespace briskgemm::x86 {

struct Isa {
  int lanes;  // 32-bit lanes in a vector.
  int registers;
  bool evex;  // AVX-512's encodings, and so masks.
  bool vnni;
};

// In the order of Target.
constexpr Isa kIsas[] = {
    {},  // The portable target has another back end.
    {.lanes = 8, .registers = 16, .evex = false, .vnni = false},
    {.lanes = 8, .registers = 16, .evex = false, .vnni = true},
    {.lanes = 8, .registers = 32, .evex = true, .vnni = false},
    {.lanes = 16, .registers = 32, .evex = true, .vnni = false},
    {.lanes = 8, .registers = 32, .evex = true, .vnni = true},
    {.lanes = 16, .registers = 32, .evex = true, .vnni = true},
};
static_assert(std::size(kIsas) == static_cast<int>(Target::kAvx512Vnni) + 1);

constexpr const Isa& isa_of(Target target) { return kIsas[std::to_underlying(target)]; }

// The vectors that hold `columns`.
constexpr int vectors_for(const Isa& isa, int columns) {
  return isa.lanes == 16 ? (columns + 15) / 16 : (columns + 7) / 8;
}

bool supports(Target target);

}  // namespace briskgemm::x86
