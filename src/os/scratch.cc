#include "os/scratch.h"

#include <algorithm>
#include <new>

#include "os/per_thread.h"
#include "os/system.h"

namespace briskgemm {
namespace {

constexpr i64 kAlignmentBytes = 64;
constexpr std::align_val_t kAlignment{kAlignmentBytes};
constexpr i64 kGrowthStepBytes = 16 << 10;

// Has no destructor, so it is cheap to reach and still valid while its thread ends.
struct Arena {
  u8* data = nullptr;
  i64 capacity_bytes = 0;
  i64 borrowed_bytes = 0;  // This includes what is borrowed from the heap.
  i64 wanted_bytes = 0;    // The capacity to grow to at the next chance.
};

void release(void* of_thread) {
  Arena& ending = *static_cast<Arena*>(of_thread);
  ::operator delete(ending.data, kAlignment);
  ending = {};
}

// Growing only saves later calls time. So if it fails, the arena stays as it is and forgets the
// wish, or a small call would fail for the sake of an earlier large one.
[[gnu::cold, gnu::noinline]] void try_to_grow(Arena& arena) {
  void* larger = nullptr;
  if (os::call_at_thread_end(release, &arena)) {
    larger = ::operator new(arena.wanted_bytes, kAlignment, std::nothrow);
  }
  if (larger == nullptr) {
    arena.wanted_bytes = arena.capacity_bytes;
    return;
  }
  ::operator delete(arena.data, kAlignment);
  arena.data = static_cast<u8*>(larger);
  arena.capacity_bytes = arena.wanted_bytes;
}

}  // namespace

Scratch::Scratch(i64 bytes) : bytes_(round_up(bytes, kAlignmentBytes)) {
  auto& arena = per_thread<Arena>();
  // The arena can move only while nothing is borrowed. Until then the heap takes the excess.
  if (arena.borrowed_bytes == 0 && arena.wanted_bytes > arena.capacity_bytes) try_to_grow(arena);
  const i64 end = arena.borrowed_bytes + bytes_;
  if (end <= arena.capacity_bytes) [[likely]] {
    data_ = arena.data + arena.borrowed_bytes;
  } else {
    data_ = ::operator new(bytes_, kAlignment);
    on_heap_ = true;
    arena.wanted_bytes = std::max(arena.wanted_bytes, round_up(end, kGrowthStepBytes));
  }
  arena.borrowed_bytes = end;
}

Scratch::~Scratch() {
  per_thread<Arena>().borrowed_bytes -= bytes_;
  if (on_heap_) ::operator delete(data_, kAlignment);
}

}  // namespace briskgemm
