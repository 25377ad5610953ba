#include "kernel/cache.h"

#include <atomic>
#include <memory>
#include <optional>
#include <utility>

#include "kernel/backend.h"
#include "kernel/portable/kernel.h"
#include "kernel/target.h"
#include "os/executable_memory.h"
#include "os/system.h"

namespace briskgemm {
namespace {

// Once in a list, an entry stays as it is until the library is unloaded.
struct Entry {
  u64 key = 0;
  Kernel kernel = nullptr;
  const Entry* next = nullptr;
  std::optional<ExecutableCode> code;
};
using Bucket = std::atomic<const Entry*>;

constexpr int kBucketBits = 10;
Bucket buckets[1 << kBucketBits];

const Entry* search(const Entry* entry, u64 key) {
  while (entry != nullptr && entry->key != key) entry = entry->next;
  return entry;
}

void delete_all_entries() {
  for (Bucket& bucket : buckets) {
    const Entry* entry = bucket.exchange(nullptr);
    while (entry != nullptr) delete std::exchange(entry, entry->next);
  }
}
constinit os::UnloadTask unload_task = {delete_all_entries};

// Threads that miss at once each make an entry, and all but one throw theirs away.
Kernel insert(Bucket& bucket, std::unique_ptr<Entry> entry) {
  os::schedule(unload_task);
  entry->next = bucket.load(std::memory_order_acquire);
  while (true) {
    if (const Entry* earlier = search(entry->next, entry->key)) return earlier->kernel;
    if (bucket.compare_exchange_weak(entry->next, entry.get(), std::memory_order_acq_rel)) {
      return entry.release()->kernel;
    }
  }
}

[[gnu::cold, gnu::noinline]] Kernel make_kernel(Bucket& bucket, KernelKey key) {
  auto entry = std::make_unique<Entry>();
  entry->key = std::bit_cast<u64>(key);
  entry->kernel = simd_ops<PortableKernel>(key.access.target).run;
  if (const auto generate = backend_of(key.access.target).generate) {
    void* start = can_map_code() ? entry->code.emplace(generate(key)).start() : nullptr;
    if (start != nullptr) {
      entry->kernel = reinterpret_cast<Kernel>(start);
    } else if (!code_is_refused()) {
      return entry->kernel;  // The failure may pass, so the next call tries again.
    }
  }
  return insert(bucket, std::move(entry));
}

}  // namespace

Kernel find_kernel(KernelKey key) {
  const u64 bits = std::bit_cast<u64>(key);
  Bucket& bucket = buckets[hash_bits(bits, kBucketBits)];
  const Entry* entry = search(bucket.load(std::memory_order_acquire), bits);
  const Kernel kernel = entry != nullptr ? entry->kernel : make_kernel(bucket, key);
  // Even after a miss the kernel may be another thread's. That thread made its code visible before
  // it released the entry, which this one has acquired, so only this core's own part is left.
  discard_fetched_instructions();
  return kernel;
}

ActivePath active_path() {
  const Target target = selected_target();
  if (target == Target::kPortable) return {target, selection_reason()};
  // Only mapping a kernel shows whether the host allows it.
  find_kernel(KernelKey{.access = {.target = target, .dot = Dot::kFloat32},
                        .tile = {.columns = kPanelColumns, .rows = 1},
                        .epilogue = {.output = Output::kFloat}});
  if (can_map_code()) return {target, selection_reason()};
  if (code_is_refused()) return {Target::kPortable, "the host refuses executable memory"};
  return {Target::kPortable, "the host can't map code at the moment"};
}

}  // namespace briskgemm
