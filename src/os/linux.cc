// os/system.h for Linux.
#ifdef __linux__

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <array>
#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <new>

#include "os/arm_features.h"
#include "os/system.h"

#ifdef __aarch64__
// The bits are spelled out, as older headers lack some of their names.
briskgemm::ArmFeatures briskgemm::arm_features() {
  const auto has = [](u64 word, int bit) { return (getauxval(word) >> bit & 1) != 0; };
  return {.neon = has(AT_HWCAP, 1),
          .dot_products = has(AT_HWCAP, 20),
          .i8mm = has(AT_HWCAP2, 13),
          .branch_targets = has(AT_HWCAP2, 17),
          .sve = has(AT_HWCAP, 22),
          .sve2 = has(AT_HWCAP2, 1)};
}
#endif

namespace briskgemm::os {
namespace {

// An open file, or a negative descriptor.
struct File {
  explicit File(int opened) : descriptor(opened) {}
  ~File() {
    if (descriptor >= 0) close(descriptor);
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  const int descriptor;
};

File open_to_read(const char* path) { return File(open(path, O_RDONLY | O_CLOEXEC)); }

}  // namespace

// ---- Pages

u8* map_pages(i64 bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  return static_cast<u8*>(pages);
}

void unmap_pages(u8* pages, i64 bytes) { munmap(pages, bytes); }

void prefer_huge_pages(u8* pages, i64 bytes) { madvise(pages, bytes, MADV_HUGEPAGE); }

namespace {

// Security policies answer with these three errors. Any other, such as EMFILE, may pass.
CodePages failure(int error) {
  if (error == ENOMEM) throw std::bad_alloc();
  return {.is_refused = error == EACCES || error == EPERM || error == ENOSYS};
}

// With Arm's BTI, a call through a pointer can enter such pages only at the start of a kernel.
int code_protection() {
  constexpr int kProtBti = 0x10;
  return PROT_READ | PROT_EXEC | (arm_features().branch_targets ? kProtBti : 0);
}

CodePages write_then_protect(std::span<const u8> code) {
  u8* pages = map_pages(std::ssize(code));
  std::memcpy(pages, code.data(), code.size());
  if (mprotect(pages, code.size(), code_protection()) == 0) return {.pages = pages};
  const int error = errno;
  unmap_pages(pages, std::ssize(code));
  return failure(error);
}

// For hosts where a page may never gain the right to execute (PR_SET_MDWE, systemd, SELinux).
CodePages map_from_file(std::span<const u8> code) {
  const File file(memfd_create("briskgemm", MFD_CLOEXEC));
  if (file.descriptor < 0) return failure(errno);
  const ssize_t written = write(file.descriptor, code.data(), code.size());
  if (written != std::ssize(code)) return failure(written < 0 ? errno : ENOSPC);
  void* pages = mmap(nullptr, code.size(), code_protection(), MAP_PRIVATE, file.descriptor, 0);
  if (pages == MAP_FAILED) return failure(errno);
  return {.pages = static_cast<u8*>(pages)};
}

}  // namespace

CodePages map_code(std::span<const u8> code) {
  const CodePages written = write_then_protect(code);
  if (written.pages != nullptr) return written;
  CodePages from_file = map_from_file(code);
  from_file.is_refused = from_file.is_refused && written.is_refused;
  return from_file;
}

// ---- The heap

void* allocate_aligned(std::size_t alignment, std::size_t bytes) {
  return std::aligned_alloc(alignment, bytes);
}

void free_aligned(void* memory) { std::free(memory); }

// ---- Caches

namespace {

// Reads a size such as "48K".
i32 read_size_bytes(const char* path) {
  const File file = open_to_read(path);
  std::array<char, 16> text{};
  if (read(file.descriptor, text.data(), text.size() - 1) <= 0) return 0;
  i32 kibibytes = 0;
  std::from_chars(text.data(), text.data() + text.size(), kibibytes);
  return kibibytes * 1024;
}

}  // namespace

CacheSizes reported_cache_sizes() {
#ifdef _SC_LEVEL2_CACHE_SIZE
  // glibc knows these on x86 only, but there it needs no file.
  const CacheSizes sizes = {.l1_bytes = static_cast<i32>(sysconf(_SC_LEVEL1_DCACHE_SIZE)),
                            .l2_bytes = static_cast<i32>(sysconf(_SC_LEVEL2_CACHE_SIZE))};
  if (sizes.l1_bytes > 0 && sizes.l2_bytes > 0) return sizes;
#endif
  // Index 1 is the cache of instructions.
  return {.l1_bytes = read_size_bytes("/sys/devices/system/cpu/cpu0/cache/index0/size"),
          .l2_bytes = read_size_bytes("/sys/devices/system/cpu/cpu0/cache/index2/size")};
}

bool cpuinfo_can_start() {
  const File processors = open_to_read("/proc/cpuinfo");
  const File possible = open_to_read("/sys/devices/system/cpu/possible");
  return processors.descriptor >= 0 && possible.descriptor >= 0;
}

void* find_function(const char* name, const char* file_name) {
  if (void* function = dlsym(RTLD_DEFAULT, name)) return function;
  // Looking dlopen up keeps it out of a program that is linked with -static, where it would load a
  // second C library that need not match the first.
  const auto load = reinterpret_cast<decltype(&dlopen)>(dlsym(RTLD_DEFAULT, "dlopen"));
  if (load == nullptr) return nullptr;
  void* library = load(file_name, RTLD_NOW | RTLD_LOCAL);
  return library != nullptr ? dlsym(library, name) : nullptr;
}

// ---- Cleaning up
//
// A thread's cleanup is registered in one of three ways.
// - In a program, and in a library that it starts with, a pthread key serves. Unlike a destructor
//   of a thread_local, it can't abort the process for lack of memory.
// - In a plugin, a key's destructor could be running when dlclose unmaps it. So there it is a
//   thread_local's destructor, for which glibc keeps the plugin loaded until the thread has ended.
// - That would keep a plugin for ever once the main thread has called it. So the main thread's
//   cleanup waits for the unloading instead.

namespace {

constinit bool is_plugin = false;
constinit pthread_key_t thread_key{};
constinit std::atomic<bool> has_thread_key = false;
constinit std::atomic<Cleanup> thread_cleanup = nullptr;
constinit void* main_thread_argument = nullptr;
thread_local constinit bool thread_has_ended = false;

constinit std::atomic<UnloadTask*> unload_tasks = nullptr;
constinit bool exit_handlers_have_run = false;
constinit bool is_unloading = false;

void clean_up_thread(void* argument) { thread_cleanup.load()(argument); }

constinit UnloadTask clean_up_main_thread = {[] { clean_up_thread(main_thread_argument); }};

struct AtThreadEnd {
  ~AtThreadEnd() {
    thread_has_ended = true;
    clean_up_thread(argument);
  }
  void* argument;
};

// For dl_iterate_phdr. Modules that a program starts with have their thread-local storage from the
// outset, whereas a module from dlopen gets it at its first use.
int note_whether_plugin(dl_phdr_info* module, std::size_t /*size*/, void* /*data*/) {
  const auto our_offset = reinterpret_cast<std::uintptr_t>(&is_plugin) - module->dlpi_addr;
  for (const auto& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
    if (segment.p_type == PT_LOAD && our_offset - segment.p_vaddr < segment.p_memsz) {
      const bool is_program = module->dlpi_name[0] == '\0';
      is_plugin = !is_program && module->dlpi_tls_data == nullptr;
      return 1;
    }
  }
  return 0;
}

// Priority 101 puts this before the module's other constructors.
[[gnu::constructor(101)]] void on_load() {
  dl_iterate_phdr(note_whether_plugin, nullptr);
  if (!is_plugin) has_thread_key = pthread_key_create(&thread_key, clean_up_thread) == 0;
}

// exit() runs a plugin's atexit handlers before this function, and dlclose runs them after it.
[[gnu::destructor]] void tell_unloading_from_exit() { is_unloading = !exit_handlers_have_run; }

// Priority 101 puts this after the module's other destructors, which may still compute.
[[gnu::destructor(101)]] void on_unload_or_exit() {
  if (has_thread_key.exchange(false)) pthread_key_delete(thread_key);
  if (!is_unloading) return;
  for (const UnloadTask* task = unload_tasks; task != nullptr; task = task->next) task->run();
}

}  // namespace

bool call_at_thread_end(Cleanup cleanup, void* argument) {
  thread_cleanup = cleanup;
  if (!is_plugin) return has_thread_key && pthread_setspecific(thread_key, argument) == 0;
  if (syscall(SYS_gettid) == getpid()) {
    main_thread_argument = argument;
    schedule(clean_up_main_thread);
    return true;
  }
  if (thread_has_ended) return false;
  thread_local const AtThreadEnd at_thread_end{argument};
  return true;
}

void schedule(UnloadTask& task) {
  if (!is_plugin || task.is_scheduled.exchange(true)) return;
  // A task that can't tell exit from unloading must not run.
  if (std::atexit([] { exit_handlers_have_run = true; }) != 0) return;
  task.next = unload_tasks.exchange(&task);
}

}  // namespace briskgemm::os

#endif
