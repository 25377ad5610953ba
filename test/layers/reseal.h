#pragma once

#include <array>
#include <cstring>

#include "base/checksum.h"
#include "base/numbers.h"
#include "briskgemm/span.h"

namespace briskgemm::test {

// Mends the length and the checksum of a saved layer, so that the checks behind them are reached.
inline void reseal(Span<u8> bytes) {
  const auto size = static_cast<i64>(bytes.size());
  if (size < 64) return;
  const std::array<u64, 2> seal = {bytes.size(), checksum(&bytes[32], size / 32 * 32 - 32)};
  std::memcpy(&bytes[16], seal.data(), sizeof seal);
}

}  // namespace briskgemm::test
