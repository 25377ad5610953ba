// The few things that the rest of this folder needs from the operating system. One file for each
// system defines them all, and no other file includes a system header.
#pragma once

#include <atomic>
#include <cstddef>
#include <span>

#include "base/numbers.h"
#include "os/cache_sizes.h"

namespace briskgemm::os {

// ---- Pages

// Fresh, private and writable. Throws std::bad_alloc.
u8* map_pages(i64 bytes);

// For the pages of map_pages() and of map_code().
void unmap_pages(u8* pages, i64 bytes);

// A hint, for pages that have not been touched yet.
void prefer_huge_pages(u8* pages, i64 bytes);

struct CodePages {
  u8* pages = nullptr;
  // With null pages: the host forbids code, as opposed to lacking something for the moment.
  bool is_refused = false;
};

// An executable copy of `code`. No page is ever both writable and executable, and all are private,
// so a forked child and its parent can't touch each other's code. Throws std::bad_alloc.
CodePages map_code(std::span<const u8> code);

// ---- The heap

// `bytes` is a multiple of `alignment`, which is a power of two. Null if there is no memory.
void* allocate_aligned(std::size_t alignment, std::size_t bytes);
void free_aligned(void* memory);

// The calling thread's copy of the `bytes` at `original`, made at its first call and freed after
// its cleanup. Throws std::bad_alloc. For os/per_thread.h, which needs it only outside ELF.
void* thread_copy(const void* original, i64 bytes);

// ---- Caches

// What the system itself reports, with 0 for a size that it doesn't know.
CacheSizes reported_cache_sizes();

// The next two are needed only in a build with cpuinfo.

// False where cpuinfo would fail, which it does for good and with a complaint on stderr.
bool cpuinfo_can_start();

// The function `name` if the process has one. Otherwise it comes from the shared library
// `file_name`, which is loaded where no other code can see it. Null if both fail.
void* find_function(const char* name, const char* file_name);

// ---- Cleaning up

using Cleanup = void (*)(void* argument);

// Arranges for one call of cleanup(argument), when the calling thread ends or the library is
// unloaded, or returns false. A thread has one such call pending at most, and all threads must pass
// the same `cleanup`.
bool call_at_thread_end(Cleanup cleanup, void* argument);

// Work for the moment when a plugin that embeds the library is unloaded, after the plugin's own
// destructors. It is not done when the process exits, as other threads may still be computing.
struct UnloadTask {
  void (*run)();
  std::atomic<bool> is_scheduled = false;
  UnloadTask* next = nullptr;
};

// `task` must be static. Scheduling it again does nothing.
void schedule(UnloadTask& task);

}  // namespace briskgemm::os
