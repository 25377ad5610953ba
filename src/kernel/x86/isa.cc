// Our own CPUID: asmjit misreads AVX-VNNI, and cpuinfo's flags move between its versions.
#include "kernel/x86/isa.h"

#include <cpuid.h>
#include <atomic>
#include <utility>

namespace briskgemm::x86 {
namespace {

constexpr u32 bit(Target target) { return 1U << std::to_underlying(target); }

bool has_all(u32 word, u32 bits) { return (word & bits) == bits; }

struct Leaf {
  u32 eax = 0;
  u32 ebx = 0;
  u32 ecx = 0;
  u32 edx = 0;
};

// Zeros if the CPU has no such leaf.
Leaf read_leaf(u32 number, u32 part) {
  Leaf leaf;
  __get_cpuid_count(number, part, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
  return leaf;
}

// The registers that the operating system saves.
u32 saved_state() {
  u32 low = 0;
  u32 high = 0;
  asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

u32 detect_targets() {
  constexpr u32 kYmmState = 0x06;
  constexpr u32 kZmmState = 0xe6;
  constexpr u32 kAvxVnniFlag = 1U << 4;  // Some compilers' <cpuid.h> has this bit wrong.

  u32 targets = bit(Target::kPortable);
  if (!has_all(read_leaf(1, 0).ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C)) return targets;
  const Leaf features = read_leaf(7, 0);
  if (!has_all(saved_state(), kYmmState) || !has_all(features.ebx, bit_AVX2)) return targets;
  targets |= bit(Target::kAvx2);

  if (has_all(saved_state(), kZmmState) &&
      has_all(features.ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL)) {
    targets |= bit(Target::kAvx512) | bit(Target::kAvx512Ymm);
    if (has_all(features.ecx, bit_AVX512VNNI)) {
      targets |= bit(Target::kAvx512Vnni) | bit(Target::kAvx512VnniYmm);
    }
  }
  const bool has_second_part = features.eax >= 1;
  if (has_second_part && has_all(read_leaf(7, 1).eax, kAvxVnniFlag)) {
    targets |= bit(Target::kAvxVnni);
  }
  return targets;
}

// An atomic that any thread may fill, because fork can leave a static's guard held.
std::atomic<u32> supported_targets{0};

}  // namespace

bool supports(Target target) {
  u32 targets = supported_targets.load(std::memory_order_relaxed);
  if (targets == 0) {
    targets = detect_targets();
    supported_targets.store(targets, std::memory_order_relaxed);
  }
  return (targets & bit(target)) != 0;
}

}  // namespace briskgemm::x86
