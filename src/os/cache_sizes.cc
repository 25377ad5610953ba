#include "os/cache_sizes.h"

#include <cpuinfo.h>
#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <initializer_list>

namespace briskgemm {
namespace {

constexpr CacheSizes kDefaultSizes{32 << 10, 512 << 10};

// The calls whose results have one layout in all versions of cpuinfo, unlike cpuinfo_has_*().
struct Cpuinfo {
  decltype(&cpuinfo_initialize) initialize;
  decltype(&cpuinfo_get_processor) get_processor;
};

#ifdef BRISKGEMM_SHARED_CPUINFO
// Linking a shared cpuinfo could put it in front of the one in libtorch, which would then misread
// the CPU. So use the copy that the process already has, or else load one that nobody else sees.
Cpuinfo find_cpuinfo() {
  void* library = RTLD_DEFAULT;
  if (dlsym(library, "cpuinfo_initialize") == nullptr) {
    library = dlopen(BRISKGEMM_SHARED_CPUINFO, RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) return {};
  }
  return {
      reinterpret_cast<decltype(Cpuinfo::initialize)>(dlsym(library, "cpuinfo_initialize")),
      reinterpret_cast<decltype(Cpuinfo::get_processor)>(dlsym(library, "cpuinfo_get_processor"))};
}
#else
Cpuinfo find_cpuinfo() { return {cpuinfo_initialize, cpuinfo_get_processor}; }
#endif

i32 bytes_of(const cpuinfo_cache* cache, i32 otherwise) {
  return cache != nullptr && cache->size >= 4096 ? static_cast<i32>(cache->size) : otherwise;
}

CacheSizes detect() {
#ifdef __linux__
  // Without these files cpuinfo complains on stderr.
  for (const char* path : {"/proc/cpuinfo", "/sys/devices/system/cpu/possible"}) {
    if (access(path, R_OK) != 0) return kDefaultSizes;
  }
#endif
  const auto [initialize, get_processor] = find_cpuinfo();
  if (initialize == nullptr || get_processor == nullptr || !initialize()) return kDefaultSizes;
  const cpuinfo_processor* processor = get_processor(0);
  if (processor == nullptr) return kDefaultSizes;
  return {bytes_of(processor->cache.l1d, kDefaultSizes.l1_bytes),
          bytes_of(processor->cache.l2, kDefaultSizes.l2_bytes)};
}

constinit std::atomic<CacheSizes> known_sizes{CacheSizes{}};

}  // namespace

CacheSizes cache_sizes() {
  CacheSizes sizes = known_sizes.load(std::memory_order_relaxed);
  // One caller detects. Other threads, and a child forked meanwhile, go on with the defaults.
  if (sizes.l1_bytes == 0 && known_sizes.compare_exchange_strong(sizes, kDefaultSizes)) {
    sizes = detect();
    known_sizes.store(sizes, std::memory_order_relaxed);
  }
  return sizes;
}

}  // namespace briskgemm
