#include "base/checksum.h"

#include <array>
#include <bit>
#include <cstring>

namespace briskgemm {
namespace {

constexpr u64 kPrime1 = 0x9E3779B185EBCA87U;
constexpr u64 kPrime2 = 0xC2B2AE3D27D4EB4FU;
constexpr u64 kPrime3 = 0x165667B19E3779F9U;
constexpr u64 kPrime4 = 0x85EBCA77C2B2AE63U;

u64 absorb(u64 lane, u64 word) { return std::rotl(lane + word * kPrime2, 31) * kPrime1; }

}  // namespace

u64 checksum(const u8* data, i64 bytes) {
  std::array<u64, 4> lanes = {kPrime1 + kPrime2, kPrime2, 0, 0 - kPrime1};
  for (const u8* end = data + bytes; data < end;) {
    for (u64& lane : lanes) {
      u64 word = 0;
      std::memcpy(&word, data, sizeof word);
      data += sizeof word;
      lane = absorb(lane, word);
    }
  }
  u64 hash = std::rotl(lanes[0], 1) + std::rotl(lanes[1], 7) + std::rotl(lanes[2], 12) +
             std::rotl(lanes[3], 18);
  for (const u64 lane : lanes) hash = (hash ^ absorb(0, lane)) * kPrime1 + kPrime4;
  hash += bytes;
  hash = (hash ^ (hash >> 33)) * kPrime2;
  hash = (hash ^ (hash >> 29)) * kPrime3;
  return hash ^ (hash >> 32);
}

}  // namespace briskgemm
