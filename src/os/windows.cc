// os/system.h for Windows.
#ifdef _WIN32

#include <malloc.h>
#include <windows.h>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <new>
#include <vector>

#include "os/system.h"

// The linker's name for the start of the program or DLL that this file is part of.
extern "C" IMAGE_DOS_HEADER __ImageBase;

namespace briskgemm::os {

// ---- Pages

u8* map_pages(i64 bytes) {
  void* pages = VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  if (pages == nullptr) throw std::bad_alloc();
  return static_cast<u8*>(pages);
}

void unmap_pages(u8* pages, i64 /*bytes*/) { VirtualFree(pages, 0, MEM_RELEASE); }

// Large pages need a privilege that few programs have, and can't be swapped out.
void prefer_huge_pages(u8* /*pages*/, i64 /*bytes*/) {}

CodePages map_code(std::span<const u8> code) {
  u8* pages = map_pages(std::ssize(code));
  std::memcpy(pages, code.data(), code.size());
  DWORD earlier = 0;
  if (VirtualProtect(pages, code.size(), PAGE_EXECUTE_READ, &earlier) != 0) {
    FlushInstructionCache(GetCurrentProcess(), pages, code.size());
    return {.pages = pages};
  }
  const DWORD error = GetLastError();
  unmap_pages(pages, std::ssize(code));
  constexpr DWORD kDynamicCodeBlocked = 1655;  // Older headers lack its name.
  return {.is_refused = error == kDynamicCodeBlocked || error == ERROR_ACCESS_DENIED};
}

// ---- The heap

void* allocate_aligned(std::size_t alignment, std::size_t bytes) {
  return _aligned_malloc(bytes, alignment);
}

void free_aligned(void* memory) { _aligned_free(memory); }

// ---- Caches

CacheSizes reported_cache_sizes() {
  DWORD bytes = 0;
  GetLogicalProcessorInformation(nullptr, &bytes);
  using Record = SYSTEM_LOGICAL_PROCESSOR_INFORMATION;
  std::vector<Record> records(bytes / sizeof(Record));
  if (GetLogicalProcessorInformation(records.data(), &bytes) == 0) return {};
  CacheSizes sizes{};
  for (const Record& record : records) {
    const bool is_of_first_core = (record.ProcessorMask & 1) != 0;
    if (record.Relationship != RelationCache || !is_of_first_core) continue;
    if (record.Cache.Type == CacheInstruction) continue;
    if (record.Cache.Level == 1) sizes.l1_bytes = static_cast<i32>(record.Cache.Size);
    if (record.Cache.Level == 2) sizes.l2_bytes = static_cast<i32>(record.Cache.Size);
  }
  return sizes;
}

// ---- Threads, and cleaning up
//
// All that a thread owns hangs from one slot of fiber-local storage. Windows calls the slot's
// destructor when a thread ends, and for all threads that are left when the slot is freed. So
// unloading a DLL neither waits for its threads nor leaves them anything to call.

namespace {

struct Thread {
  std::map<const void*, std::vector<u8>> copies;  // By their originals.
  Cleanup cleanup = nullptr;
  void* argument = nullptr;
};

constinit DWORD thread_slot = FLS_OUT_OF_INDEXES;
constinit std::atomic<UnloadTask*> unload_tasks = nullptr;

// At exit, Windows has stopped the other threads wherever they were, perhaps within the heap. So
// nothing is freed then. This is looked up, so that clients need not link with ntdll.
using Query = BOOLEAN(NTAPI*)();
constinit Query process_is_exiting = nullptr;

void WINAPI end_thread(void* value) {
  if (process_is_exiting()) return;
  const std::unique_ptr<Thread> thread(static_cast<Thread*>(value));
  if (thread != nullptr && thread->cleanup != nullptr) thread->cleanup(thread->argument);
}

Thread& this_thread() {
  if (void* known = FlsGetValue(thread_slot)) return *static_cast<Thread*>(known);
  auto thread = std::make_unique<Thread>();
  if (FlsSetValue(thread_slot, thread.get()) == 0) throw std::bad_alloc();
  return *thread.release();
}

void on_unload_or_exit() {
  if (process_is_exiting()) return;
  FlsFree(thread_slot);
  for (const UnloadTask* task = unload_tasks; task != nullptr; task = task->next) task->run();
}

// Priority 101 puts this before the module's other constructors. A DLL has atexit handlers of its
// own, so this one runs when it is unloaded, after its other destructors, which may still compute.
[[gnu::constructor(101)]] void on_load() {
  const FARPROC function = GetProcAddress(GetModuleHandleW(L"ntdll"), "RtlDllShutdownInProgress");
  process_is_exiting = reinterpret_cast<Query>(reinterpret_cast<void*>(function));
  thread_slot = FlsAlloc(end_thread);
  const bool is_dll = static_cast<void*>(&__ImageBase) != GetModuleHandleW(nullptr);
  if (is_dll) std::atexit(on_unload_or_exit);
}

}  // namespace

void* thread_copy(const void* original, i64 bytes) {
  const auto* first = static_cast<const u8*>(original);
  return this_thread().copies.try_emplace(original, first, first + bytes).first->second.data();
}

bool call_at_thread_end(Cleanup cleanup, void* argument) {
  Thread& thread = this_thread();
  thread.cleanup = cleanup;
  thread.argument = argument;
  return true;
}

void schedule(UnloadTask& task) {
  if (!task.is_scheduled.exchange(true)) task.next = unload_tasks.exchange(&task);
}

}  // namespace briskgemm::os

#endif
