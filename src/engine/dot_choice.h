// Picks the cheapest integer sequence that is exact on the data at hand.
//
// Without VNNI, vpmaddubsw adds two products in 16 bits and saturates. Packing recorded the largest
// activation with which that, and adding up to eight such steps, cannot overflow.
#pragma once

#include "briskgemm/detail/int8_weights.h"
#include "kernel/target.h"
#include "pack/bytes.h"

namespace briskgemm {

// `steps` is the length of a single run that starts at a multiple of eight steps of B; pass 0
// otherwise, since the proof for bursts holds only there.
// find_largest(enough) gives the largest activation, or any above `enough`.
template <class FindLargest>
Dot choose_dot(Target target, const detail::SafeActivations& safe, i64 steps,
               FindLargest find_largest) {
  if (machine_of(target).vnni) return Dot::kVnni;
  int level = 0;  // Of the longest burst that repays its setting up.
  while (level < 3 && steps >= 8 << level) ++level;
  const u8 largest = safe[level] == 255 ? 255 : find_largest(safe[0]);
  while (level >= 0 && largest > safe[level]) --level;
  constexpr Dot kByLevel[] = {Dot::kWiden, Dot::kPairs, Dot::kBurst2, Dot::kBurst4, Dot::kBurst8};
  return kByLevel[level + 1];
}

// Whether enough tiles read each byte of A to repay widening it beforehand.
inline bool widens_first(Dot dot, i64 rows, i64 uses) {
  return dot == Dot::kWiden && rows > 2 && uses > 2 * kPanelColumns;
}

}  // namespace briskgemm
