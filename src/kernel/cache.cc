#include "kernel/cache.h"

#include <atomic>
#include <memory>

#include "kernel/portable/kernel.h"
#include "kernel/target.h"
#include "kernel/x86/generator.h"
#include "os/executable_memory.h"

namespace briskgemm {
namespace {

// Entries are never changed or removed once they are in a list.
struct Entry {
  u64 key;
  Kernel kernel;
  const Entry* next;
};

constexpr int kBucketBits = 10;
std::atomic<const Entry*> buckets[1 << kBucketBits];
std::atomic<bool> code_refused{false};

const Entry* search(const Entry* entry, u64 key) {
  while (entry != nullptr && entry->key != key) entry = entry->next;
  return entry;
}

// Threads that miss at once each generate the kernel, and all but one throw theirs away.
[[gnu::cold, gnu::noinline]] Kernel insert(std::atomic<const Entry*>& bucket, KernelKey key) {
  const Kernel portable =
      key.reading < Reading::kAlongDepth ? simd_ops<PortableKernel>(key.target).run : nullptr;
  auto entry = std::make_unique<Entry>(Entry{std::bit_cast<u64>(key), portable, nullptr});
  std::vector<u8> code;
  void* pages = nullptr;
#ifdef __x86_64__
  if (key.target != Target::kPortable && !code_refused) {
    code = generate_kernel(key);
    pages = map_code(code);
    if (pages == nullptr) code_refused = true;
  }
#endif
  if (pages != nullptr) entry->kernel = reinterpret_cast<Kernel>(pages);

  entry->next = bucket.load(std::memory_order_acquire);
  do {
    if (const Entry* first = search(entry->next, entry->key)) {
      if (pages != nullptr) unmap_code(pages, code.size());
      return first->kernel;
    }
  } while (!bucket.compare_exchange_weak(entry->next, entry.get(), std::memory_order_acq_rel));
  return entry.release()->kernel;
}

}  // namespace

Kernel find_kernel(KernelKey key) {
  const u64 bits = std::bit_cast<u64>(key);
  std::atomic<const Entry*>& bucket = buckets[bits * 0x9e3779b97f4a7c15 >> (64 - kBucketBits)];
  const Entry* entry = search(bucket.load(std::memory_order_acquire), bits);
  return entry != nullptr ? entry->kernel : insert(bucket, key);
}

ActivePath active_path() {
  const Target target = selected_target();
  // Only mapping a kernel shows whether the host allows it.
  find_kernel(KernelKey{.target = target, .dot = Dot::kFloat32, .rows = 1, .vectors = 1});
  if (code_refused && target != Target::kPortable) {
    return {Target::kPortable, "the host refuses executable memory"};
  }
  return {target, selection_reason()};
}

}  // namespace briskgemm
