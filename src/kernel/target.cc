#include "kernel/target.h"

#include <strings.h>
#include <atomic>
#include <cstdlib>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "base/numbers.h"

namespace briskgemm {
namespace {

constexpr u32 bit(Target target) { return 1U << static_cast<int>(target); }

// Our own CPUID: asmjit misreads AVX-VNNI, and cpuinfo's flags move between its versions.
u32 detect_targets() {
  u32 targets = bit(Target::kPortable);
#ifdef __x86_64__
  const auto has = [](u32 word, u32 bits) { return (word & bits) == bits; };
  u32 eax = 0, ebx = 0, ecx = 0, edx = 0;
  __get_cpuid(1, &eax, &ebx, &ecx, &edx);
  if (!has(ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C)) return targets;

  constexpr u32 kYmmState = 0x06, kZmmState = 0xe6;
  u32 saved_state = 0;
  asm volatile("xgetbv" : "=a"(saved_state), "=d"(edx) : "c"(0));
  if (__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) == 0) return targets;
  if (!has(saved_state, kYmmState) || !has(ebx, bit_AVX2)) return targets;
  targets |= bit(Target::kAvx2);

  if (has(saved_state, kZmmState) &&
      has(ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL)) {
    targets |= bit(Target::kAvx512) | bit(Target::kAvx512Ymm);
    if (has(ecx, bit_AVX512VNNI)) targets |= bit(Target::kAvx512Vnni) | bit(Target::kAvx512VnniYmm);
  }
  constexpr u32 kAvxVnniFlag = 1U << 4;  // Some compilers' <cpuid.h> has this bit wrong.
  if (eax >= 1) {
    __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx);
    if (has(eax, kAvxVnniFlag)) targets |= bit(Target::kAvxVnni);
  }
#endif
  return targets;
}

enum class Source : u8 { kUnset, kCpu, kEnvironment, kForced };

struct alignas(2) Selection {
  Target target = Target::kPortable;
  Source source = Source::kUnset;
};

// Atomics that any thread may fill, because fork can leave a lock or a static's guard held.
std::atomic<u32> supported_targets{0};
std::atomic<Selection> default_selection{Selection{}};
std::atomic<Selection> current_selection{Selection{}};

Selection unforced_selection() {
  Selection selection = default_selection.load(std::memory_order_relaxed);
  if (selection.source != Source::kUnset) return selection;
  const char* wanted = std::getenv("FBGEMM_ENABLE_INSTRUCTIONS");
  for (const Target target : kAllTargets) {
    if (!cpu_supports(target)) continue;
    const bool named = wanted != nullptr && strcasecmp(wanted, target_name(target)) == 0;
    selection = {target, named ? Source::kEnvironment : Source::kCpu};
    if (named) break;
  }
  default_selection.store(selection, std::memory_order_relaxed);
  return selection;
}

Selection selection() {
  Selection current = current_selection.load(std::memory_order_relaxed);
  if (current.source != Source::kUnset) [[likely]] {
    return current;
  }
  const Selection first = unforced_selection();
  return current_selection.compare_exchange_strong(current, first) ? first : current;
}

}  // namespace

const char* target_name(Target target) {
  constexpr std::array kNames = {"PORTABLE", "AVX2",          "AVX2_VNNI", "AVX512_256",
                                 "AVX512",   "AVX512_E1_256", "AVX512_E1"};
  static_assert(kNames.size() == kAllTargets.size());
  return kNames.at(static_cast<int>(target));
}

bool cpu_supports(Target target) {
  u32 targets = supported_targets.load(std::memory_order_relaxed);
  if (targets == 0) {
    targets = detect_targets();
    supported_targets.store(targets, std::memory_order_relaxed);
  }
  return (targets & bit(target)) != 0;
}

void force_target(std::optional<Target> target) {
  if (!target) {
    current_selection = unforced_selection();
  } else if (cpu_supports(*target)) {
    current_selection = Selection{*target, Source::kForced};
  }
}

Target selected_target() { return selection().target; }

const char* selection_reason() {
  switch (selection().source) {
    case Source::kForced:
      return "forced by the program";
    case Source::kEnvironment:
      return "set by FBGEMM_ENABLE_INSTRUCTIONS";
    default:
      return "the best that this CPU supports";
  }
}

}  // namespace briskgemm
