#include "os/cache_sizes.h"

#include <atomic>
#ifndef BRISKGEMM_WITHOUT_CPUINFO
#include <cpuinfo.h>
#endif

#include "os/system.h"

namespace briskgemm {
namespace {

// For a host that tells nothing.
constexpr CacheSizes kDefaultSizes = {.l1_bytes = 32 << 10, .l2_bytes = 512 << 10};

#ifdef BRISKGEMM_WITHOUT_CPUINFO

CacheSizes ask_cpuinfo() { return {}; }

#else

// Linking a shared cpuinfo could put it in front of the one in libtorch, which would then misread
// the CPU. So its functions are looked up at run time.
#ifdef BRISKGEMM_CPUINFO_FILE_NAME
#define BRISKGEMM_FIND(function) \
  reinterpret_cast<decltype(&(function))>(os::find_function(#function, BRISKGEMM_CPUINFO_FILE_NAME))
#else
#define BRISKGEMM_FIND(function) (function)
#endif

// Uses only calls whose results have one layout in all versions of cpuinfo, unlike cpuinfo_has_*().
CacheSizes ask_cpuinfo() {
  if (!os::cpuinfo_can_start()) return {};
  auto* initialize = BRISKGEMM_FIND(cpuinfo_initialize);
  auto* get_processor = BRISKGEMM_FIND(cpuinfo_get_processor);
  if (initialize == nullptr || get_processor == nullptr || !initialize()) return {};
  const cpuinfo_processor* processor = get_processor(0);
  if (processor == nullptr || processor->cache.l1d == nullptr || processor->cache.l2 == nullptr) {
    return {};
  }
  return {.l1_bytes = static_cast<i32>(processor->cache.l1d->size),
          .l2_bytes = static_cast<i32>(processor->cache.l2->size)};
}

#endif

bool is_plausible(CacheSizes sizes) { return sizes.l1_bytes >= 4096 && sizes.l2_bytes >= 4096; }

CacheSizes detect() {
  if (const CacheSizes sizes = ask_cpuinfo(); is_plausible(sizes)) return sizes;
  if (const CacheSizes sizes = os::reported_cache_sizes(); is_plausible(sizes)) return sizes;
  return kDefaultSizes;
}

constinit std::atomic<CacheSizes> known_sizes{CacheSizes{}};

}  // namespace

CacheSizes cache_sizes() {
  CacheSizes sizes = known_sizes.load(std::memory_order_relaxed);
  if (sizes.l1_bytes != 0) return sizes;
  // One caller detects. Other threads, and a child forked meanwhile, go on with the defaults.
  if (known_sizes.compare_exchange_strong(sizes, kDefaultSizes)) {
    sizes = detect();
    known_sizes.store(sizes, std::memory_order_relaxed);
  }
  return sizes;
}

}  // namespace briskgemm
