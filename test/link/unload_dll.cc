// usage: unload_dll DLL
// Loads and unloads client.cc as a DLL, with threads in every stage of their lives.
#ifdef _WIN32

#include <malloc.h>
#include <windows.h>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <latch>
#include <thread>

namespace {

const char* dll_path = nullptr;

void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "unload_dll: expected that %s\n", what);
  std::fflush(stderr);
  TerminateProcess(GetCurrentProcess(), 1);
}

class Dll {
 public:
  Dll() { require(module_ != nullptr, "the DLL loads"); }
  void compute() const { require(find<bool()>("products_are_right")(), "the products are right"); }
  void compute_when_destroyed() const { find<void()>("compute_when_destroyed")(); }
  void close() const {
    FreeLibrary(module_);
    require(GetModuleHandleA(dll_path) == nullptr, "the DLL is unloaded at once");
  }

 private:
  template <class Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(reinterpret_cast<void*>(GetProcAddress(module_, name)));
  }

  HMODULE module_ = LoadLibraryA(dll_path);
};

std::int64_t heap_bytes() {
  std::int64_t bytes = 0;
  for (_HEAPINFO block{}; _heapwalk(&block) == _HEAPOK;) {
    if (block._useflag == _USEDENTRY) bytes += static_cast<std::int64_t>(block._size);
  }
  return bytes;
}

// Generated code is executable and belongs to no file.
std::size_t generated_bytes() {
  std::size_t bytes = 0;
  MEMORY_BASIC_INFORMATION region{};
  for (char* at = nullptr; VirtualQuery(at, &region, sizeof region) != 0; at += region.RegionSize) {
    if (region.State != MEM_COMMIT || region.Type != MEM_PRIVATE) continue;
    require(region.Protect != PAGE_EXECUTE_READWRITE, "no page is writable and executable");
    if (region.Protect == PAGE_EXECUTE_READ) bytes += region.RegionSize;
  }
  return bytes;
}

// The first rounds fill the loader's caches.
std::int64_t heap_growth(void (*round)()) {
  for (int i = 0; i < 2; ++i) round();
  const std::int64_t before = heap_bytes();
  for (int i = 0; i < 8; ++i) round();
  require(generated_bytes() == 0, "no generated code is left");
  return heap_bytes() - before;
}

void nothing_computes() { Dll().close(); }

void main_thread_computes() {
  const Dll dll;
  dll.compute();
  dll.close();
}

void a_destructor_computes() {
  const Dll dll;
  dll.compute_when_destroyed();
  dll.close();
}

void another_thread_closes() {
  const Dll dll;
  dll.compute();
  std::thread([&] { dll.close(); }).join();
}

void worker_has_ended() {
  const Dll dll;
  std::thread([&] { dll.compute(); }).join();
  dll.close();
}

void close_after_a_worker_computed(bool worker_waits) {
  const Dll dll;
  std::latch computed(1);
  std::latch closed(1);
  std::thread worker([&] {
    dll.compute();
    computed.count_down();
    if (worker_waits) closed.wait();
  });
  computed.wait();
  dll.close();
  closed.count_down();
  worker.join();
}

void worker_lives_on() { close_after_a_worker_computed(true); }
void worker_is_ending() { close_after_a_worker_computed(false); }

void expect_that_threads_free_their_scratch() {
  static const Dll dll;
  std::thread([] { dll.compute(); }).join();
  const std::int64_t before = heap_bytes();
  for (int i = 0; i < 8; ++i) std::thread([] { dll.compute(); }).join();
  require(heap_bytes() < before + 1024, "a thread frees its scratch when it ends");
  // Nor are the two measures blind.
  dll.compute();
  require(heap_bytes() > before + 1024, "the main thread keeps its scratch");
  require(generated_bytes() > 0 || !__builtin_cpu_supports("avx2"), "code has been generated");
  dll.close();
}

void exit_while_a_worker_computes() {
  static const Dll dll;
  static std::latch has_computed(1);
  dll.compute();
  std::thread([] {
    dll.compute();
    has_computed.count_down();
    while (true) dll.compute();
  }).detach();
  has_computed.wait();
}

}  // namespace

int main(int argc, char** argv) {
  require(argc == 2, "the one argument is a DLL");
  dll_path = argv[1];
  // Each copy of libstdc++ that is loaded leaks its reserve for exceptions.
  const std::int64_t usual_growth = heap_growth(nothing_computes);
  for (const auto round : {main_thread_computes, a_destructor_computes, another_thread_closes,
                           worker_has_ended, worker_lives_on, worker_is_ending}) {
    require(heap_growth(round) < usual_growth + 4096, "the heap has not grown");
  }
  expect_that_threads_free_their_scratch();
  exit_while_a_worker_computes();
}

#endif
