#include "support/system.h"

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <immintrin.h>
#include <windows.h>
#else
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>
#endif
#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <system_error>
#include <thread>

namespace briskgemm::test {

#ifdef _WIN32

namespace {

void require_pages(bool succeeded) {
  if (!succeeded) throw std::system_error(GetLastError(), std::system_category(), "pages");
}

}  // namespace

std::size_t page_bytes() { return 4096; }

char* reserve_pages(std::size_t bytes) {
  void* pages = VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_NOACCESS);
  require_pages(pages != nullptr);
  return static_cast<char*>(pages);
}

// In pieces, since Linux refuses wine any one that is larger than the memory.
void allow_access(char* pages, std::size_t bytes, bool may_write) {
  constexpr std::size_t kPieceBytes = 1 << 30;
  for (std::size_t done = 0; done < bytes; done += kPieceBytes) {
    DWORD earlier = 0;
    require_pages(VirtualProtect(pages + done, std::min(kPieceBytes, bytes - done),
                                 may_write ? PAGE_READWRITE : PAGE_READONLY, &earlier));
  }
}

void release_pages(char* pages, std::size_t /*bytes*/) { VirtualFree(pages, 0, MEM_RELEASE); }

void set_environment(const char* name, const char* value) { _putenv_s(name, value); }

bool emulated() { return false; }

// The oracles call std::fma, which mingw-w64 gets wrong. This takes its place, so on Windows these
// tests need a CPU with FMA.
extern "C" [[gnu::target("fma")]] float fmaf(float a, float b, float c) {
  return _mm_cvtss_f32(_mm_fmadd_ss(_mm_set_ss(a), _mm_set_ss(b), _mm_set_ss(c)));
}

#else

namespace {

void require_pages(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), "pages");
}

}  // namespace

std::size_t page_bytes() { return getpagesize(); }

char* reserve_pages(std::size_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require_pages(pages != MAP_FAILED);
  // A huge page would make each touch of a sparse array cost megabytes.
  if (bytes > (1U << 24)) madvise(pages, bytes, MADV_NOHUGEPAGE);
  return static_cast<char*>(pages);
}

void allow_access(char* pages, std::size_t bytes, bool may_write) {
  require_pages(mprotect(pages, bytes, may_write ? PROT_READ | PROT_WRITE : PROT_READ) == 0);
}

void release_pages(char* pages, std::size_t bytes) { munmap(pages, bytes); }

void set_environment(const char* name, const char* value) { setenv(name, value, 1); }

// That is the one place where this call fails.
bool emulated() { return prctl(PR_GET_SECCOMP) < 0; }

#endif

namespace {

constexpr std::ptrdiff_t kPaintedBytes = 512 << 10;
constexpr std::uint8_t kStackPaint = 0xa5;

// Paints the stack below its caller, and notes the lowest address.
[[gnu::noinline]] void paint_stack(std::uintptr_t& lowest) {
  volatile std::uint8_t frame[kPaintedBytes];
  for (volatile std::uint8_t& byte : frame) byte = kStackPaint;
  lowest = reinterpret_cast<std::uintptr_t>(frame);
}

}  // namespace

std::ptrdiff_t stack_bytes_of(const std::function<void()>& work) {
  std::uintptr_t top = 0;
  std::uintptr_t deepest = 0;
  std::thread([&] {
    top = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
    paint_stack(deepest);
    work();
    while (*reinterpret_cast<const volatile std::uint8_t*>(deepest) == kStackPaint) ++deepest;
  }).join();
  return static_cast<std::ptrdiff_t>(top - deepest);
}

}  // namespace briskgemm::test
