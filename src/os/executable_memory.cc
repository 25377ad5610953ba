#include "os/executable_memory.h"

#include <sys/mman.h>
#include <unistd.h>
#include <cerrno>
#include <cstring>
#include <new>

namespace briskgemm {
namespace {

void* refused(int error) {
  if (error == ENOMEM) throw std::bad_alloc();
  return nullptr;
}

void* write_then_protect(std::span<const u8> code) {
  void* pages =
      mmap(nullptr, code.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return refused(errno);
  std::memcpy(pages, code.data(), code.size());
  if (mprotect(pages, code.size(), PROT_READ | PROT_EXEC) == 0) return pages;
  const int error = errno;
  unmap_code(pages, code.size());
  return refused(error);
}

// For hosts where a page may never gain the right to execute (PR_SET_MDWE, systemd, SELinux).
void* map_from_file([[maybe_unused]] std::span<const u8> code) {
#ifdef __linux__
  const int file = memfd_create("briskgemm", MFD_CLOEXEC);
  if (file < 0) return refused(errno);
  errno = 0;
  void* pages = MAP_FAILED;
  if (write(file, code.data(), code.size()) == static_cast<ssize_t>(code.size())) {
    pages = mmap(nullptr, code.size(), PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
  }
  const int error = errno;
  close(file);
  return pages == MAP_FAILED ? refused(error) : pages;
#else
  return nullptr;
#endif
}

}  // namespace

void* map_code(std::span<const u8> code) {
  void* pages = write_then_protect(code);
  return pages != nullptr ? pages : map_from_file(code);
}

void unmap_code(void* pages, std::size_t bytes) { munmap(pages, bytes); }

}  // namespace briskgemm
