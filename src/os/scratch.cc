#include "os/scratch.h"

#include <pthread.h>
#include <algorithm>
#include <atomic>
#include <new>

namespace briskgemm {
namespace {

constexpr std::align_val_t kAlignment{64};

// Has no destructor, so it is cheap to reach and still valid while its thread exits.
struct Arena {
  u8* data = nullptr;
  i64 capacity = 0;
  i64 used = 0;
  i64 wanted = 0;  // The most that was ever borrowed at once.
};
thread_local constinit Arena arena;

void release(void* /*value*/ = nullptr) {
  ::operator delete(arena.data, kAlignment);
  arena.data = nullptr;
  arena.capacity = 0;
}

// A key, because glibc aborts if it lacks the memory to register a thread_local's destructor.
// Without a key, before it is made or after it is deleted, scratch comes from the heap.
struct ThreadExit {
  ThreadExit() : ready(pthread_key_create(&key, release) == 0) {}
  ~ThreadExit() {
    if (ready.exchange(false)) pthread_key_delete(key);  // The library may be unloaded.
  }
  pthread_key_t key;
  std::atomic<bool> ready;
} thread_exit;

[[gnu::cold]] void grow() {
  if (!thread_exit.ready || pthread_setspecific(thread_exit.key, &arena) != 0) return;
  release();
  arena.data = static_cast<u8*>(::operator new(arena.wanted, kAlignment));
  arena.capacity = arena.wanted;
}

}  // namespace

Scratch::Scratch(i64 bytes) : bytes_((bytes + 63) & ~i64{63}) {
  // The arena can move only while nothing is borrowed; until then the heap takes the excess.
  if (arena.used == 0 && arena.wanted > arena.capacity) grow();
  if (arena.used + bytes_ <= arena.capacity) [[likely]] {
    data_ = arena.data + arena.used;
  } else {
    data_ = ::operator new(bytes_, kAlignment);
    on_heap_ = true;
    arena.wanted = std::max(arena.wanted, round_up(arena.used + bytes_, 16 << 10));
  }
  arena.used += bytes_;
}

Scratch::~Scratch() {
  if (on_heap_) ::operator delete(data_, kAlignment);
  arena.used -= bytes_;
}

}  // namespace briskgemm
