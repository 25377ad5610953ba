#include "simd/cpu_features.h"

#include <array>
#include <atomic>
#include <cstring>
#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace briskgemm {

#ifdef __x86_64__

bool cpu_has_avx512_bf16() {
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx512bf16") != 0;
}

bool cpu_is_xeon_d() {
  // CPUID takes microseconds under a hypervisor, so the answer is kept.
  constexpr int kUnknown = -1;
  static std::atomic<int> answer{kUnknown};
  if (answer == kUnknown) {
    constexpr unsigned kFirstBrandLeaf = 0x80000002;
    std::array<unsigned, 13> brand{};  // 48 characters and their end.
    for (unsigned part = 0; part < 3; ++part) {
      unsigned* to = &brand[4 * part];
      __get_cpuid(kFirstBrandLeaf + part, to, to + 1, to + 2, to + 3);
    }
    const auto* name = reinterpret_cast<const char*>(brand.data());
    answer = std::strstr(name, "Xeon") != nullptr && std::strstr(name, " D-") != nullptr ? 1 : 0;
  }
  return answer == 1;
}

#else

bool cpu_has_avx512_bf16() { return false; }
bool cpu_is_xeon_d() { return false; }

#endif

}  // namespace briskgemm
