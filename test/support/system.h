// What the tests ask of the operating system.
#pragma once

#include <cstddef>
#include <functional>

namespace briskgemm::test {

std::size_t page_bytes();

// Zeroed pages that can't be touched until allow_access(). Both throw std::system_error.
char* reserve_pages(std::size_t bytes);
void allow_access(char* pages, std::size_t bytes, bool may_write);
void release_pages(char* pages, std::size_t bytes);

void set_environment(const char* name, const char* value);

// Whether this is qemu-user.
bool emulated();

// The most stack that `work` uses, up to 512 KiB. It runs on a new thread.
std::ptrdiff_t stack_bytes_of(const std::function<void()>& work);

}  // namespace briskgemm::test
